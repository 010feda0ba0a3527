// What each operation computes. A kernel checks the shapes and values that it depends on.
#pragma once

#include "call.h"

namespace nnapi::kernels {

// pointwise.cpp
Tensor add(const Call& call);
Tensor subtract(const Call& call);
Tensor multiply(const Call& call);
Tensor divide(const Call& call);
Tensor prelu(const Call& call);
Tensor relu(const Call& call);
Tensor relu1(const Call& call);
Tensor relu6(const Call& call);
Tensor logistic(const Call& call);
Tensor convert(const Call& call);

// reduction.cpp
Tensor mean(const Call& call);
Tensor softmax(const Call& call);
Tensor logSoftmax(const Call& call);
Tensor fullyConnected(const Call& call);

// movement.cpp
Tensor reshape(const Call& call);
Tensor expandDims(const Call& call);
Tensor transpose(const Call& call);
Tensor concatenate(const Call& call);
Tensor stridedSlice(const Call& call);

// image.cpp
Tensor convolve(const Call& call);
Tensor convolveDepthwise(const Call& call);
Tensor convolveTransposed(const Call& call);
Tensor averagePool(const Call& call);
Tensor maxPool(const Call& call);
Tensor resizeNearest(const Call& call);

}  // namespace nnapi::kernels
