// Operations on batches of images. They work in NHWC, and transpose an NCHW image on the way in and out.
#include <algorithm>
#include <cmath>

#include "failure.h"
#include "kernels.h"

namespace nnapi::kernels {
namespace {

struct Image {
  Tensor nhwc;
  bool isNchw;

  int64_t batches() const { return nhwc.shape[0]; }
  int64_t height() const { return nhwc.shape[1]; }
  int64_t width() const { return nhwc.shape[2]; }
  int64_t depth() const { return nhwc.shape[3]; }
  double* pixel(int64_t batch, int64_t y, int64_t x) {
    return &nhwc.values[((batch * height() + y) * width() + x) * depth()];
  }
  Tensor inOwnLayout() const { return isNchw ? permuted(nhwc, {0, 3, 1, 2}) : nhwc; }
};

Image inputImage(const Call& call, size_t layoutFlag) {
  const Tensor& input = call.tensorOfRank(0, 4);
  const bool isNchw = call.flag(layoutFlag);
  return {isNchw ? permuted(input, {0, 2, 3, 1}) : input, isNchw};
}

Image outputImage(const Call& call, const Image& input, int64_t height, int64_t width, int64_t depth) {
  const Shape nhwc{input.batches(), height, width, depth};
  Tensor zeros = call.zeros(input.isNchw ? Shape{input.batches(), depth, height, width} : nhwc);
  zeros.shape = nhwc;
  return {std::move(zeros), input.isNchw};
}

// How a window moves along one axis.
struct Sweep {
  int64_t before, after, stride, window;

  int64_t stops(int64_t size) const {
    // Android's CPU executor has this rule too. Without it, a window could hold nothing but padding.
    require(before < window && after < window, "the padding must be smaller than the filter");
    require(before + size + after >= window, "the filter is larger than the padded input");
    return (before + size + after - window) / stride + 1;
  }
  int64_t coveredBy(int64_t stops) const { return (stops - 1) * stride + window - before - after; }
  int64_t origin(int64_t stop) const { return stop * stride - before; }
  // The part of the window at `stop` that lies on the image, as [firstTap, endTap).
  int64_t firstTap(int64_t stop) const { return std::max<int64_t>(0, -origin(stop)); }
  int64_t endTap(int64_t stop, int64_t size) const { return std::min(window, size - origin(stop)); }
};

struct Window {
  Sweep down, across;
};

// From input `first`, every operation has: padding left, right, top, bottom; stride across, down.
Window windowOf(const Call& call, size_t first, int64_t height, int64_t width) {
  const auto at = [&](size_t offset) { return call.integer(first + offset); };
  const Window window{{at(2), at(3), at(5), height}, {at(0), at(1), at(4), width}};
  for (const Sweep& sweep : {window.down, window.across}) {
    require(sweep.before >= 0 && sweep.after >= 0, "the padding is negative");
    require(sweep.stride > 0 && sweep.window > 0, "strides and filter sizes must be positive");
  }
  return window;
}

// Puts the window on `covered` once for each pixel of `stops`, and calls visit(that pixel, the covered pixel,
// its place in the window) for each pixel under it. Padding is not visited.
template <typename Visit>
void slide(const Window& window, Image& stops, Image& covered, Visit visit) {
  const auto& [down, across] = window;
  for (int64_t batch = 0; batch < stops.batches(); ++batch) {
    for (int64_t y = 0; y < stops.height(); ++y) {
      for (int64_t x = 0; x < stops.width(); ++x) {
        for (int64_t dy = down.firstTap(y); dy < down.endTap(y, covered.height()); ++dy) {
          for (int64_t dx = across.firstTap(x); dx < across.endTap(x, covered.width()); ++dx) {
            visit(stops.pixel(batch, y, x), covered.pixel(batch, down.origin(y) + dy, across.origin(x) + dx),
                  dy * across.window + dx);
          }
        }
      }
    }
  }
}

Image outputOfSliding(const Call& call, const Image& input, const Window& window, int64_t depth) {
  return outputImage(call, input, window.down.stops(input.height()), window.across.stops(input.width()),
                     depth);
}

// A filter as one matrix for each place in the window: [height, width, depth in, depth out].
struct Filter {
  Tensor taps;

  Filter(const Call& call, const Image& input) : taps(permuted(call.tensorOfRank(1, 4), {1, 2, 3, 0})) {
    require(taps.shape[2] == input.depth(), "the filter is for ", taps.shape[2],
            " channels, but the input has ", input.depth());
  }

  void accumulate(double* sums, const double* pixel, int64_t tap) const {
    const int64_t depthIn = taps.shape[2], depthOut = taps.shape[3];
    for (int64_t in = 0; in < depthIn; ++in) {
      const double value = pixel[in];
      const double* weights = &taps.values[(tap * depthIn + in) * depthOut];
      for (int64_t out = 0; out < depthOut; ++out) sums[out] += value * weights[out];
    }
  }
};

Tensor withBias(const Call& call, Image& output, int64_t fuseCode) {
  const Tensor& bias = call.tensorOfRank(2, 1);
  require(bias.shape[0] == output.depth(), "the bias must have ", output.depth(), " values");
  std::vector<double>& values = output.nhwc.values;
  for (size_t start = 0; start < values.size(); start += bias.values.size()) {
    for (size_t channel = 0; channel < bias.values.size(); ++channel) {
      values[start + channel] += bias.values[channel];
    }
  }
  return activated(output.inOwnLayout(), fuseCode);
}

// The size that a resize asks for. Android multiplies in float, which decides where a product is rounded
// down.
int64_t resizedLength(const Call& call, size_t index, int64_t length, bool isScale) {
  if (!isScale) return call.integer(index);
  const float scaled = std::floor(static_cast<float>(length) * static_cast<float>(call.real(index)));
  require(scaled >= 1 && scaled <= static_cast<float>(UINT32_MAX), "the scale gives no usable size");
  return static_cast<int64_t>(scaled);
}

int64_t nearestSource(int64_t position, int64_t from, int64_t to) {
  const float step = static_cast<float>(from) / static_cast<float>(to);
  return std::min(static_cast<int64_t>(static_cast<float>(position) * step), from - 1);
}

}  // namespace

Tensor convolve(const Call& call) {
  Image input = inputImage(call, 10);
  const Filter filter(call, input);
  const Window window = windowOf(call, 3, filter.taps.shape[0], filter.taps.shape[1]);
  Image output = outputOfSliding(call, input, window, filter.taps.shape[3]);
  slide(window, output, input,
        [&](double* sums, const double* pixel, int64_t tap) { filter.accumulate(sums, pixel, tap); });
  return withBias(call, output, call.integer(9));
}

Tensor convolveTransposed(const Call& call) {
  Image input = inputImage(call, 10);
  const Filter filter(call, input);
  const Window window = windowOf(call, 3, filter.taps.shape[0], filter.taps.shape[1]);
  Image output = outputImage(call, input, window.down.coveredBy(input.height()),
                             window.across.coveredBy(input.width()), filter.taps.shape[3]);
  slide(window, input, output,
        [&](const double* pixel, double* sums, int64_t tap) { filter.accumulate(sums, pixel, tap); });
  return withBias(call, output, call.integer(9));
}

Tensor convolveDepthwise(const Call& call) {
  Image input = inputImage(call, 11);
  const Tensor& filter = call.tensorOfRank(1, 4);
  const int64_t multiplier = call.integer(9), depthIn = input.depth(), depthOut = filter.shape[3];
  require(filter.shape[0] == 1 && depthOut == depthIn * multiplier, "the filter must be [1, height, width, ",
          depthIn * multiplier, "]");
  const Window window = windowOf(call, 3, filter.shape[1], filter.shape[2]);
  Image output = outputOfSliding(call, input, window, depthOut);
  slide(window, output, input, [&](double* sums, const double* pixel, int64_t tap) {
    const double* weights = &filter.values[tap * depthOut];
    for (int64_t in = 0; in < depthIn; ++in) {
      for (int64_t out = in * multiplier; out < (in + 1) * multiplier; ++out)
        sums[out] += pixel[in] * weights[out];
    }
  });
  return withBias(call, output, call.integer(10));
}

// Padding counts neither in the sum nor in the divisor: Android's executor calls TensorFlow Lite's
// AveragePool, which divides by the number of pixels under the window. PyTorch counts it by default.
Tensor averagePool(const Call& call) {
  Image input = inputImage(call, 10);
  const Window window = windowOf(call, 1, call.integer(8), call.integer(7));
  const int64_t depth = input.depth();
  Image output = outputOfSliding(call, input, window, depth);
  std::vector<double>& values = output.nhwc.values;
  std::vector<int64_t> counts(values.size() / depth);
  slide(window, output, input, [&](double* sums, const double* pixel, int64_t) {
    ++counts[(sums - values.data()) / depth];
    for (int64_t channel = 0; channel < depth; ++channel) sums[channel] += pixel[channel];
  });
  for (size_t i = 0; i < values.size(); ++i) values[i] /= counts[i / depth];
  return activated(output.inOwnLayout(), call.integer(9));
}

Tensor maxPool(const Call& call) {
  Image input = inputImage(call, 10);
  const Window window = windowOf(call, 1, call.integer(8), call.integer(7));
  const int64_t depth = input.depth();
  Image output = outputOfSliding(call, input, window, depth);
  std::fill(output.nhwc.values.begin(), output.nhwc.values.end(), -INFINITY);
  slide(window, output, input, [&](double* largest, const double* pixel, int64_t) {
    for (int64_t channel = 0; channel < depth; ++channel) {
      if (pixel[channel] > largest[channel] || std::isnan(pixel[channel])) largest[channel] = pixel[channel];
    }
  });
  return activated(output.inOwnLayout(), call.integer(9));
}

Tensor resizeNearest(const Call& call) {
  Image input = inputImage(call, 3);
  const bool isScale = call.inputCodes[1] != INT32;
  Image output = outputImage(call, input, resizedLength(call, 2, input.height(), isScale),
                             resizedLength(call, 1, input.width(), isScale), input.depth());
  for (int64_t batch = 0; batch < output.batches(); ++batch) {
    for (int64_t y = 0; y < output.height(); ++y) {
      for (int64_t x = 0; x < output.width(); ++x) {
        const double* source = input.pixel(batch, nearestSource(y, input.height(), output.height()),
                                           nearestSource(x, input.width(), output.width()));
        std::copy_n(source, input.depth(), output.pixel(batch, y, x));
      }
    }
  }
  return output.inOwnLayout();
}

}  // namespace nnapi::kernels
