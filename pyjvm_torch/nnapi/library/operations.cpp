#include "operations.h"

#include <algorithm>
#include <cmath>

#include "failure.h"
#include "kernels.h"

namespace nnapi {
namespace {

constexpr uint32_t kFloats = 1 << TENSOR_FLOAT32 | 1 << TENSOR_FLOAT16;
constexpr uint32_t kQuant8 = 1 << TENSOR_QUANT8_ASYMM;
constexpr uint32_t kInt32 = 1 << TENSOR_INT32;
constexpr uint32_t kReals = kFloats | kQuant8;
constexpr int64_t kAnyRank = INT64_MAX;

constexpr Operation kOperations[] = {
    {0, "ADD", kReals | kInt32, 4, "TTI", OutputRule::kOwnScale, kernels::add},
    {1, "AVERAGE_POOL_2D", kReals, 4, "TIIIIIIIII|L", OutputRule::kLikeInput, kernels::averagePool},
    {2, "CONCATENATION", kReals, 4, "*TI", OutputRule::kOwnScale, kernels::concatenate},
    {3, "CONV_2D", kReals, 4, "TTBIIIIIII|L", OutputRule::kOwnScale, kernels::convolve},
    {4, "DEPTHWISE_CONV_2D", kReals, 4, "TTBIIIIIIII|L", OutputRule::kOwnScale, kernels::convolveDepthwise},
    {6, "DEQUANTIZE", kQuant8, 4, "T", OutputRule::kFloat, kernels::convert},
    {9, "FULLY_CONNECTED", kReals, 4, "TTBI", OutputRule::kOwnScale, kernels::fullyConnected},
    {14, "LOGISTIC", kReals, 4, "T", OutputRule::kProbability, kernels::logistic},
    {17, "MAX_POOL_2D", kReals, 4, "TIIIIIIIII|L", OutputRule::kLikeInput, kernels::maxPool},
    {18, "MUL", kReals | kInt32, 4, "TTI", OutputRule::kOwnScale, kernels::multiply},
    {19, "RELU", kReals, 4, "T", OutputRule::kLikeInput, kernels::relu},
    {20, "RELU1", kReals, 4, "T", OutputRule::kLikeInput, kernels::relu1},
    {21, "RELU6", kReals, 4, "T", OutputRule::kLikeInput, kernels::relu6},
    // NNAPI promises rank 4 only, but PyTorch's own suite flattens tensors of rank 5.
    {22, "RESHAPE", kReals | kInt32, kAnyRank, "TV", OutputRule::kLikeInput, kernels::reshape},
    {25, "SOFTMAX", kReals, 4, "TF|I", OutputRule::kProbability, kernels::softmax},
    {30, "DIV", kFloats | kInt32, 4, "TTI", OutputRule::kOwnScale, kernels::divide},
    {31, "MEAN", kReals, 4, "TVI", OutputRule::kLikeInput, kernels::mean},
    {35, "STRIDED_SLICE", kReals, 4, "TVVVIII", OutputRule::kLikeInput, kernels::stridedSlice},
    {36, "SUB", kReals | kInt32, 4, "TTI", OutputRule::kOwnScale, kernels::subtract},
    {37, "TRANSPOSE", kReals, 4, "T|V", OutputRule::kLikeInput, kernels::transpose},
    {50, "EXPAND_DIMS", kReals | kInt32, kAnyRank, "TI", OutputRule::kLikeInput, kernels::expandDims},
    {64, "LOG_SOFTMAX", kFloats, kAnyRank, "TFI", OutputRule::kLikeInput, kernels::logSoftmax},
    {71, "PRELU", kReals, kAnyRank, "TT", OutputRule::kOwnScale, kernels::prelu},
    {72, "QUANTIZE", kFloats, kAnyRank, "T", OutputRule::kQuantised, kernels::convert},
    {91, "TRANSPOSE_CONV_2D", kReals, 4, "TTBIIIIIIIL", OutputRule::kOwnScale, kernels::convolveTransposed},
    {94, "RESIZE_NEAREST_NEIGHBOR", kReals, 4, "TSSL", OutputRule::kLikeInput, kernels::resizeNearest},
};

// The signature as exactly one letter for each of `count` inputs.
std::string lettersFor(std::string_view signature, size_t count) {
  std::string letters(signature);
  if (letters[0] == '*') letters.replace(0, 1, std::max<size_t>(count, 2) - 2, 'T');
  const size_t required = std::min(letters.find('|'), letters.size());
  letters.erase(required, 1);
  require(count >= required, "it needs ", required, " inputs, and got ", count);
  require(count <= letters.size(), "it takes ", letters.size(), " inputs here, and got ", count);
  return letters;
}

OperandCode codeFor(char letter, const std::vector<OperandType>& inputs) {
  const OperandCode first = inputs[0].code;
  const OperandCode floatScalar = first == TENSOR_FLOAT16 ? FLOAT16 : FLOAT32;
  switch (letter) {
    case 'T':
      return first;
    case 'B':
      return first == TENSOR_QUANT8_ASYMM ? TENSOR_INT32 : first;
    case 'V':
      return TENSOR_INT32;
    case 'F':
      return floatScalar;
    case 'S':
      return inputs[1].code == INT32 ? INT32 : floatScalar;
    case 'L':
      return BOOL;
    default:
      return INT32;
  }
}

void checkBiasScale(const OperandType& input, const OperandType& filter, const OperandType& bias) {
  const double product = double{input.scale} * filter.scale;
  require(std::fabs(product - bias.scale) <= 1e-6 * product, "the scale of the bias ", bias,
          " must be the product of the input's and the filter's");
}

void checkOutput(OutputRule rule, const OperandType& input, const OperandType& output) {
  if (rule == OutputRule::kQuantised) {
    require(output.code == TENSOR_QUANT8_ASYMM, "the output must be ", TENSOR_QUANT8_ASYMM, ", not ", output);
  } else if (rule == OutputRule::kFloat) {
    require(kFloats >> output.code & 1, "the output must be a float tensor, not ", output);
  } else {
    require(output.code == input.code, "the output must be ", input.code, ", not ", output);
  }
  if (rule == OutputRule::kLikeInput) {
    require(output.isQuantisedLike(input), "the output ", output, " must be quantised as the input ", input);
  } else if (rule == OutputRule::kProbability && output.code == TENSOR_QUANT8_ASYMM) {
    require(output.scale == 1.f / 256 && output.zeroPoint == 0, "the output ", output,
            " must have scale 1/256 and zero point 0");
  }
}

}  // namespace

const Operation& Operation::withCode(int32_t code) {
  for (const Operation& operation : kOperations) {
    if (operation.code == code) return operation;
  }
  fail(BAD_DATA, "operation ", code, " is not one that this library emulates");
}

void Operation::check(const std::vector<OperandType>& inputs, const OperandType& output) const {
  const std::string letters = lettersFor(signature, inputs.size());
  require(inputCodes >> inputs[0].code & 1, "input 0 cannot be ", inputs[0].code);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const OperandCode expected = codeFor(letters[i], inputs);
    require(inputs[i].code == expected, "input ", i, " must be ", expected, ", not ", inputs[i]);
    require(inputs[i].shape.rank() <= maxRank, "input ", i, " is ", inputs[i], ", but the highest rank is ",
            maxRank);
    if (isBias(i)) checkBiasScale(inputs[0], inputs[1], inputs[i]);
  }
  checkOutput(outputRule, inputs[0], output);
}

}  // namespace nnapi
