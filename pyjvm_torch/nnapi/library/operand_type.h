// What an operand holds: its element type, shape and quantisation.
#pragma once

#include <string>
#include <vector>

#include "api.h"

namespace nnapi {

// In a declared type, a size of 0 is an unknown size, and a tensor with no sizes has an unknown rank.
struct Shape : std::vector<int64_t> {
  using std::vector<int64_t>::vector;

  int64_t rank() const { return static_cast<int64_t>(size()); }
  int64_t elements() const;
  // Whether `actual` is one of the shapes that this declared one stands for.
  bool admits(const Shape& actual) const;
};

struct OperandType {
  OperandCode code = FLOAT32;
  Shape shape;
  float scale = 0;
  int32_t zeroPoint = 0;

  // Refuses a type that NNAPI forbids, or that we do not emulate.
  static OperandType from(const ANeuralNetworksOperandType& type);

  bool isTensor() const;
  bool isFullySpecified() const;
  bool isQuantisedLike(const OperandType& other) const;
  // Refuses a size past NNAPI's limit, so that no later product of sizes can overflow.
  size_t byteSize() const;
};

std::string describe(OperandCode code);
std::string describe(const Shape& shape);
std::string describe(const OperandType& type);

}  // namespace nnapi
