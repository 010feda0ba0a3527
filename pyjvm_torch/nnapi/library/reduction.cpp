// Operations that sum along axes.
#include <algorithm>
#include <cmath>

#include "failure.h"
#include "kernels.h"

namespace nnapi::kernels {

Tensor mean(const Call& call) {
  const Tensor& input = call.inputs[0];
  Shape kept = input.shape;
  std::vector<bool> isReduced(kept.size());
  for (int64_t given : call.integers(1)) {
    const int64_t axis = resolveAxis(given, kept.rank());
    isReduced[axis] = true;
    kept[axis] = 1;
  }
  Shape shape, strides = stridesOf(kept);
  const bool keepDims = call.integer(2) > 0;
  for (int64_t axis = 0; axis < kept.rank(); ++axis) {
    if (isReduced[axis]) strides[axis] = 0;
    if (!isReduced[axis] || keepDims) shape.push_back(kept[axis]);
  }
  // NNAPI has no tensor of rank 0.
  Tensor result = call.zeros(shape.empty() ? Shape{1} : shape);
  const std::vector<int64_t> targets = positionsOf(input.shape, strides);
  for (size_t i = 0; i < targets.size(); ++i) result.values[targets[i]] += input.values[i];
  const int64_t count = input.shape.elements() / kept.elements();
  for (double& value : result.values) value /= count;
  return result;
}

Tensor logSoftmax(const Call& call) {
  Tensor result = call.inputs[0];
  const double beta = call.real(1);
  require(beta > 0, "beta must be positive");
  const int64_t axis = resolveAxis(call.inputs.size() > 2 ? call.integer(2) : -1, result.shape.rank());
  const Shape strides = stridesOf(result.shape);
  Shape lanes = result.shape;
  lanes[axis] = 1;
  for (int64_t start : positionsOf(lanes, strides)) {
    const std::vector<int64_t> lane = positionsOf({result.shape[axis]}, {strides[axis]}, start);
    double largest = -INFINITY, sum = 0;
    for (int64_t i : lane) largest = std::max(largest, result.values[i]);
    for (int64_t i : lane) sum += std::exp((result.values[i] - largest) * beta);
    for (int64_t i : lane) result.values[i] = (result.values[i] - largest) * beta - std::log(sum);
  }
  return result;
}

Tensor softmax(const Call& call) {
  Tensor result = logSoftmax(call);
  for (double& value : result.values) value = std::exp(value);
  return result;
}

Tensor fullyConnected(const Call& call) {
  const Tensor& input = call.inputs[0];
  const Tensor& weights = call.tensorOfRank(1, 2);
  const Tensor& bias = call.tensorOfRank(2, 1);
  const int64_t units = weights.shape[0], width = weights.shape[1];
  require(input.shape.rank() >= 2 && input.shape.elements() % width == 0,
          "the input is not a batch of rows of ", width);
  require(bias.shape[0] == units, "the bias must have ", units, " values");
  Tensor result = call.zeros({input.shape.elements() / width, units});
  for (int64_t row = 0; row < result.shape[0]; ++row) {
    for (int64_t unit = 0; unit < units; ++unit) {
      double sum = bias.values[unit];
      for (int64_t i = 0; i < width; ++i)
        sum += input.values[row * width + i] * weights.values[unit * width + i];
      result.values[row * units + unit] = sum;
    }
  }
  return activated(std::move(result), call.integer(3));
}

}  // namespace nnapi::kernels
