#include "call.h"

#include <algorithm>
#include <cmath>

#include "failure.h"

namespace nnapi {

Shape Call::integers(size_t index) const {
  const std::vector<double>& values = tensorOfRank(index, 1).values;
  return Shape(values.begin(), values.end());
}

const Tensor& Call::tensorOfRank(size_t index, int64_t rank) const {
  require(inputs[index].shape.rank() == rank, "input ", index, " must have rank ", rank);
  return inputs[index];
}

void Call::checkResult(const Shape& shape) const {
  for (int64_t size : shape) require(size > 0, "the result ", shape, " is empty");
  require(output.shape.admits(shape), "the result is ", shape, ", but the output is declared as ",
          output.shape);
  OperandType{output.code, shape}.byteSize();
}

Tensor Call::zeros(const Shape& shape) const {
  checkResult(shape);
  return {shape, std::vector<double>(shape.elements())};
}

int64_t resolveAxis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Tensor activated(Tensor tensor, int64_t fuseCode) {
  constexpr struct {
    double low, high;
  } kRanges[] = {{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}};
  require(fuseCode >= FUSED_NONE && fuseCode <= FUSED_RELU6, fuseCode, " is not a fused activation");
  const auto [low, high] = kRanges[fuseCode];
  for (double& value : tensor.values) value = std::clamp(value, low, high);
  return tensor;
}

}  // namespace nnapi
