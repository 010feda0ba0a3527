// Operations that move elements and leave their values alone.
#include <algorithm>

#include "failure.h"
#include "kernels.h"

namespace nnapi::kernels {
namespace {

// Where a slice starts or stops: as in Python, a negative index counts from the end, and then it is clamped.
int64_t sliceBound(int64_t index, int64_t size, int64_t step) {
  if (index < 0) index += size;
  return step > 0 ? std::clamp<int64_t>(index, 0, size) : std::clamp<int64_t>(index, -1, size - 1);
}

}  // namespace

Tensor reshape(const Call& call) {
  const Shape wanted = call.integers(1);
  Tensor result{wanted, call.inputs[0].values};
  int64_t remaining = call.inputs[0].shape.elements();
  int64_t* inferred = nullptr;
  for (int64_t& size : result.shape) {
    if (size == -1 && inferred == nullptr) {
      inferred = &size;
    } else {
      require(size > 0 && remaining % size == 0, "the input cannot take the shape ", wanted);
      remaining /= size;
    }
  }
  require(inferred != nullptr || remaining == 1, "the input cannot take the shape ", wanted);
  if (inferred != nullptr) *inferred = remaining;
  return result;
}

Tensor expandDims(const Call& call) {
  Tensor result = call.inputs[0];
  result.shape.insert(result.shape.begin() + resolveAxis(call.integer(1), result.shape.rank() + 1), 1);
  return result;
}

Tensor transpose(const Call& call) {
  const Tensor& input = call.inputs[0];
  Shape reversed;
  for (int64_t axis = input.shape.rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
  const Shape axes = call.inputs.size() > 1 ? call.integers(1) : reversed;
  require(std::is_permutation(axes.begin(), axes.end(), reversed.begin(), reversed.end()), axes,
          " is not an order of the input's axes");
  return permuted(input, axes);
}

Tensor concatenate(const Call& call) {
  const size_t count = call.inputs.size() - 1;
  const int64_t axis = call.integer(count);
  Shape shape = call.inputs[0].shape;
  // Unlike the other operations, this one takes no negative axis.
  require(axis >= 0 && axis < shape.rank(), "axis ", axis, " is out of range for rank ", shape.rank());
  Shape pattern = shape;
  pattern[axis] = shape[axis] = 0;
  for (size_t i = 0; i < count; ++i) {
    require(pattern.admits(call.inputs[i].shape), "the shapes differ outside axis ", axis);
    shape[axis] += call.inputs[i].shape[axis];
  }
  Tensor result = call.zeros(shape);
  const Shape strides = stridesOf(shape);
  int64_t start = 0;
  for (size_t i = 0; i < count; ++i) {
    const Tensor& part = call.inputs[i];
    const std::vector<int64_t> targets = positionsOf(part.shape, strides, start);
    for (size_t k = 0; k < targets.size(); ++k) result.values[targets[k]] = part.values[k];
    start += part.shape[axis] * strides[axis];
  }
  return result;
}

Tensor stridedSlice(const Call& call) {
  const Tensor& input = call.inputs[0];
  const int64_t rank = input.shape.rank();
  const Shape begins = call.integers(1), ends = call.integers(2), steps = call.integers(3);
  require(begins.rank() == rank && ends.rank() == rank && steps.rank() == rank,
          "begin, end and strides need one value for each axis");
  const Shape inputStrides = stridesOf(input.shape);
  Shape shape, strides;
  int64_t start = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto isMasked = [&](size_t mask) { return (call.integer(mask) >> axis & 1) != 0; };
    const int64_t size = input.shape[axis], step = steps[axis];
    require(step != 0, "a stride is 0");
    const int64_t first = isMasked(4) ? (step > 0 ? 0 : size - 1) : sliceBound(begins[axis], size, step);
    const int64_t stop = isMasked(5) ? (step > 0 ? size : -1) : sliceBound(ends[axis], size, step);
    const int64_t length = (stop - first + step - (step > 0 ? 1 : -1)) / step;
    require(length > 0, "the slice of axis ", axis, " is empty");
    start += first * inputStrides[axis];
    if (isMasked(6)) {
      require(length == 1, "axis ", axis, " is to be dropped, but its slice has ", length, " elements");
    } else {
      shape.push_back(length);
      strides.push_back(step * inputStrides[axis]);
    }
  }
  return shape.empty() ? view(input, {1}, {0}, start) : view(input, shape, strides, start);
}

}  // namespace nnapi::kernels
