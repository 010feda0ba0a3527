// Operands as real numbers. Every operation decodes its inputs to double, computes, and rounds once to its
// output's type, so one kernel serves float32, float16 and quant8.
#pragma once

#include <vector>

#include "operand_type.h"

namespace nnapi {

using Bytes = std::vector<uint8_t>;

struct Tensor {
  Shape shape;
  std::vector<double> values;  // Row-major. A scalar has one value and an empty shape.
};

Tensor decode(const OperandType& type, const uint8_t* data);
Bytes encode(const OperandType& type, const std::vector<double>& values);

// How far apart neighbours along each axis lie in a row-major tensor.
Shape stridesOf(const Shape& shape);
// The position of each element of a view of `shape`, in row-major order.
std::vector<int64_t> positionsOf(const Shape& shape, const Shape& strides, int64_t start = 0);
Tensor view(const Tensor& source, const Shape& shape, const Shape& strides, int64_t start = 0);
Tensor permuted(const Tensor& source, const Shape& axes);

}  // namespace nnapi
