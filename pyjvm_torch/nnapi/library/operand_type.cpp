#include "operand_type.h"

#include <cmath>
#include <cstdio>

#include "failure.h"

namespace nnapi {
namespace {

struct ElementKind {
  OperandCode code;
  const char* name;
  size_t bytes;
  bool isTensor;
};

constexpr ElementKind kElementKinds[] = {
    {FLOAT32, "FLOAT32", 4, false},
    {INT32, "INT32", 4, false},
    {UINT32, "UINT32", 4, false},
    {BOOL, "BOOL", 1, false},
    {FLOAT16, "FLOAT16", 2, false},
    {TENSOR_FLOAT32, "TENSOR_FLOAT32", 4, true},
    {TENSOR_FLOAT16, "TENSOR_FLOAT16", 2, true},
    {TENSOR_INT32, "TENSOR_INT32", 4, true},
    {TENSOR_QUANT8_ASYMM, "TENSOR_QUANT8_ASYMM", 1, true},
};

const ElementKind& kindOf(int32_t code) {
  for (const ElementKind& kind : kElementKinds) {
    if (kind.code == code) return kind;
  }
  fail(BAD_DATA, "operand type ", code, " is not one that this library emulates");
}

void checkQuantisation(const OperandType& type) {
  const bool isUsableScale = std::isfinite(type.scale) && type.scale > 0;
  if (type.code == TENSOR_QUANT8_ASYMM) {
    require(isUsableScale && type.zeroPoint >= 0 && type.zeroPoint <= 255, type,
            " needs a positive scale and a zero point from 0 to 255");
  } else {
    // A bias is the one other operand that has a scale.
    const bool isBias = type.code == TENSOR_INT32 && isUsableScale;
    require((type.scale == 0 || isBias) && type.zeroPoint == 0, type, " cannot have this quantisation");
  }
}

}  // namespace

int64_t Shape::elements() const {
  int64_t count = 1;
  for (int64_t size : *this) count *= size;
  return count;
}

bool Shape::admits(const Shape& actual) const {
  if (empty()) return true;
  if (rank() != actual.rank()) return false;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (at(axis) != 0 && at(axis) != actual[axis]) return false;
  }
  return true;
}

OperandType OperandType::from(const ANeuralNetworksOperandType& given) {
  OperandType type{kindOf(given.type).code, {}, given.scale, given.zeroPoint};
  require((given.dimensions == nullptr) == (given.dimensionCount == 0),
          "dimensions must be null if dimensionCount is 0, and only then");
  require(type.isTensor() || given.dimensionCount == 0, type.code, " is a scalar and takes no dimensions");
  type.shape.assign(given.dimensions, given.dimensions + given.dimensionCount);
  checkQuantisation(type);
  type.byteSize();
  return type;
}

bool OperandType::isTensor() const {
  return kindOf(code).isTensor;
}

bool OperandType::isFullySpecified() const {
  return !isTensor() || (!shape.empty() && byteSize() > 0);
}

bool OperandType::isQuantisedLike(const OperandType& other) const {
  return scale == other.scale && zeroPoint == other.zeroPoint;
}

size_t OperandType::byteSize() const {
  uint64_t bytes = kindOf(code).bytes;
  for (uint64_t size : shape) {
    require(size == 0 || bytes <= UINT32_MAX / size, *this, " is larger than NNAPI's limit of 4 GiB");
    bytes *= size;
  }
  return bytes;
}

std::string describe(OperandCode code) {
  return kindOf(code).name;
}

std::string describe(const Shape& shape) {
  std::string sizes;
  for (int64_t size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return "[" + sizes + "]";
}

std::string describe(const OperandType& type) {
  std::string text = describe(type.code) + (type.isTensor() ? describe(type.shape) : "");
  if (type.code == TENSOR_QUANT8_ASYMM || type.scale != 0 || type.zeroPoint != 0) {
    char quantisation[64];
    std::snprintf(quantisation, sizeof quantisation, " (scale %.9g, zero point %d)", type.scale,
                  type.zeroPoint);
    text += quantisation;
  }
  return text;
}

}  // namespace nnapi
