#include "tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace nnapi {
namespace {

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7C00;
constexpr uint16_t kHalfNan = 0x7E00;
constexpr int kHalfFractionBits = 10;
constexpr int kHalfMinExponent = -14;

double fromHalf(uint16_t bits) {
  const int unsignedBits = bits & ~kHalfSign;
  // Subnormals share the exponent of the smallest normal numbers, and lack only their leading 1.
  const int binade = std::max((unsignedBits >> kHalfFractionBits) - 1, 0);
  const int significand = unsignedBits - (binade << kHalfFractionBits);
  double magnitude = std::ldexp(significand, binade + kHalfMinExponent - kHalfFractionBits);
  if (unsignedBits >= kHalfInfinity) magnitude = unsignedBits == kHalfInfinity ? INFINITY : NAN;
  return bits & kHalfSign ? -magnitude : magnitude;
}

uint16_t toHalf(double value) {
  if (std::isnan(value)) return kHalfNan;
  const double magnitude = std::min(std::fabs(value), 65536.0);  // Encodes as infinity.
  const int exponent = std::ilogb(std::max(magnitude, std::ldexp(1.0, kHalfMinExponent)));
  // A significand that rounds up to the next power of two carries into the exponent by itself.
  const long significand = std::lrint(std::ldexp(magnitude, kHalfFractionBits - exponent));
  const long unsignedBits = ((exponent - kHalfMinExponent) << kHalfFractionBits) + significand;
  return static_cast<uint16_t>(unsignedBits | (std::signbit(value) ? kHalfSign : 0));
}

// Unlike std::clamp, gives `low` for NaN, which has no integer value.
double saturate(double value, double low, double high) {
  return value > low ? std::min(value, high) : low;
}

// Copies each element, because callers' buffers need not be aligned.
template <typename Stored, typename Convert>
std::vector<double> readAll(const uint8_t* data, int64_t count, Convert convert) {
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, data + i * sizeof stored, sizeof stored);
    values[i] = convert(stored);
  }
  return values;
}

template <typename Stored, typename Convert>
Bytes writeAll(const std::vector<double>& values, Convert convert) {
  Bytes bytes(values.size() * sizeof(Stored));
  for (size_t i = 0; i < values.size(); ++i) {
    const auto stored = static_cast<Stored>(convert(values[i]));
    std::memcpy(&bytes[i * sizeof stored], &stored, sizeof stored);
  }
  return bytes;
}

double unchanged(double value) {
  return value;
}

}  // namespace

Tensor decode(const OperandType& type, const uint8_t* data) {
  const int64_t count = type.shape.elements();
  switch (type.code) {
    case FLOAT32:
    case TENSOR_FLOAT32:
      return {type.shape, readAll<float>(data, count, unchanged)};
    case FLOAT16:
    case TENSOR_FLOAT16:
      return {type.shape, readAll<uint16_t>(data, count, fromHalf)};
    case BOOL:
      return {type.shape, readAll<uint8_t>(data, count, unchanged)};
    case TENSOR_QUANT8_ASYMM:
      return {type.shape, readAll<uint8_t>(data, count, [&](double code) {
                return (code - type.zeroPoint) * type.scale;
              })};
    default:
      return {type.shape, readAll<int32_t>(data, count, unchanged)};
  }
}

Bytes encode(const OperandType& type, const std::vector<double>& values) {
  switch (type.code) {
    case TENSOR_FLOAT32:
      return writeAll<float>(values, unchanged);
    case TENSOR_FLOAT16:
      return writeAll<uint16_t>(values, toHalf);
    case TENSOR_QUANT8_ASYMM:
      // NNAPI rounds a tie away from zero, where PyTorch rounds it to even.
      return writeAll<uint8_t>(values, [&](double value) {
        return saturate(std::round(value / type.scale) + type.zeroPoint, 0, 255);
      });
    default:
      // Only DIV makes fractions of integers, and it is defined as floor division.
      return writeAll<int32_t>(
          values, [](double value) { return saturate(std::floor(value), INT32_MIN, INT32_MAX); });
  }
}

Shape stridesOf(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int64_t axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

std::vector<int64_t> positionsOf(const Shape& shape, const Shape& strides, int64_t start) {
  std::vector<int64_t> positions(shape.elements(), start);
  int64_t filled = 1;
  // Each axis, from the innermost, repeats the block of the axes inside it.
  for (int64_t axis = shape.rank() - 1; axis >= 0; --axis) {
    for (int64_t i = filled; i < filled * shape[axis]; ++i)
      positions[i] = positions[i - filled] + strides[axis];
    filled *= shape[axis];
  }
  return positions;
}

Tensor view(const Tensor& source, const Shape& shape, const Shape& strides, int64_t start) {
  Tensor result{shape, {}};
  result.values.reserve(shape.elements());
  for (int64_t position : positionsOf(shape, strides, start))
    result.values.push_back(source.values[position]);
  return result;
}

Tensor permuted(const Tensor& source, const Shape& axes) {
  const Shape sourceStrides = stridesOf(source.shape);
  Shape shape, strides;
  for (int64_t axis : axes) {
    shape.push_back(source.shape[axis]);
    strides.push_back(sourceStrides[axis]);
  }
  return view(source, shape, strides);
}

}  // namespace nnapi
