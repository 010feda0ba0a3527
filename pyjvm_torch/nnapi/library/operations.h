// The operations that PyTorch emits, and the operand types that NNAPI allows for each.
#pragma once

#include <string_view>
#include <vector>

#include "call.h"

namespace nnapi {

enum class OutputRule {
  kLikeInput,    // Input 0's type, scale and zero point.
  kOwnScale,     // Input 0's type, with any scale and zero point.
  kProbability,  // Input 0's type. A quant8 one has scale 1/256 and zero point 0.
  kQuantised,
  kFloat,
};

struct Operation {
  int32_t code;
  const char* name;
  uint32_t inputCodes;  // What input 0 may be: one bit for each OperandCode.
  int64_t maxRank;
  // One letter for each input. Those after '|' are optional, and a leading '*' stands for any number of 'T'.
  //   T  a tensor of input 0's type     B  a bias for inputs 0 and 1     V  TENSOR_INT32
  //   I  INT32     F  a float scalar as wide as input 0     S  F or I, as input 1 is     L  BOOL
  std::string_view signature;
  OutputRule outputRule;
  Tensor (*kernel)(const Call&);

  static const Operation& withCode(int32_t code);

  // Checks all that can be told from types, whose sizes may still be unknown.
  void check(const std::vector<OperandType>& inputs, const OperandType& output) const;
  bool isOptional(size_t input) const { return input >= signature.find('|'); }
  bool isBias(size_t input) const { return input == signature.find('B'); }
};

}  // namespace nnapi
