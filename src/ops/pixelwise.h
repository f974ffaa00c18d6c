#pragma once

#include "ops/ops.h"

// Kernels for models that answer for each pixel. Maps are [N, C, H, W].
namespace candor::ops {

// The label of a pixel that has none.
constexpr int64_t kIgnoredLabel = -1;

// `weight` is [C, outputs, window...], and the window's positions do not overlap.
Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight);
// The same for any window and any number of axes. `weight` is [C, outputs / groups, window...].
Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight, const Window& window,
                              int64_t groups);

// Over the channels of fp32 `logits`.
Tensor pixel_softmax(const Site& site, const Tensor& logits);

// The loss [N, H, W] of each pixel of fp32 `logits`, times its class's weight; 0 where the label is ignored.
// `labels` are int64 and in range.
Tensor pixel_cross_entropy(const Site& site, const Tensor& logits, const Tensor& labels, const Tensor& class_weights);

}  // namespace candor::ops
