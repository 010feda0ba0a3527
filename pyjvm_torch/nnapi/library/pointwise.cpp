// Operations whose each result depends on one element of each input.
#include <algorithm>
#include <cmath>

#include "failure.h"
#include "kernels.h"

namespace nnapi::kernels {
namespace {

Shape withRank(Shape shape, int64_t rank) {
  shape.insert(shape.begin(), rank - shape.rank(), 1);
  return shape;
}

Shape broadcastShape(const Shape& left, const Shape& right) {
  const int64_t rank = std::max(left.rank(), right.rank());
  Shape shape = withRank(left, rank);
  const Shape other = withRank(right, rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    require(shape[axis] == other[axis] || shape[axis] == 1 || other[axis] == 1,
            "the shapes do not broadcast");
    shape[axis] = std::max(shape[axis], other[axis]);
  }
  return shape;
}

Tensor broadcast(const Tensor& source, const Shape& shape) {
  const Shape own = withRank(source.shape, shape.rank());
  Shape strides = stridesOf(own);
  for (int64_t axis = 0; axis < own.rank(); ++axis) {
    if (own[axis] == 1) strides[axis] = 0;
  }
  return view(source, shape, strides);
}

Tensor combine(const Call& call, double (*function)(double, double)) {
  const Shape shape = broadcastShape(call.inputs[0].shape, call.inputs[1].shape);
  call.checkResult(shape);
  Tensor result = broadcast(call.inputs[0], shape);
  const Tensor right = broadcast(call.inputs[1], shape);
  for (size_t i = 0; i < result.values.size(); ++i) {
    result.values[i] = function(result.values[i], right.values[i]);
  }
  return result;
}

Tensor arithmetic(const Call& call, double (*function)(double, double)) {
  require(call.output.code != TENSOR_INT32 || call.integer(2) == FUSED_NONE,
          "integers take no fused activation");
  return activated(combine(call, function), call.integer(2));
}

}  // namespace

Tensor add(const Call& call) {
  return arithmetic(call, [](double a, double b) { return a + b; });
}

Tensor subtract(const Call& call) {
  return arithmetic(call, [](double a, double b) { return a - b; });
}

Tensor multiply(const Call& call) {
  return arithmetic(call, [](double a, double b) { return a * b; });
}

Tensor divide(const Call& call) {
  return arithmetic(call, [](double a, double b) { return a / b; });
}

Tensor prelu(const Call& call) {
  return combine(call, [](double x, double alpha) { return x >= 0 ? x : alpha * x; });
}

Tensor relu(const Call& call) {
  return activated(call.inputs[0], FUSED_RELU);
}

Tensor relu1(const Call& call) {
  return activated(call.inputs[0], FUSED_RELU1);
}

Tensor relu6(const Call& call) {
  return activated(call.inputs[0], FUSED_RELU6);
}

Tensor logistic(const Call& call) {
  Tensor result = call.inputs[0];
  for (double& value : result.values) value = 1 / (1 + std::exp(-value));
  return result;
}

// QUANTIZE and DEQUANTIZE: decoding the input and encoding the output is all of their work.
Tensor convert(const Call& call) {
  return call.inputs[0];
}

}  // namespace nnapi::kernels
