#pragma once

#include "ops/ops.h"

// Kernels for dense prediction, such as segmentation. Feature maps are [N, C, H, W].
namespace candor::ops {

// The label of a pixel that the loss ignores, like PyTorch's ignore_index.
constexpr int64_t kIgnoredLabel = -1;

// A transposed convolution whose stride equals its kernel size. `weight` is [C, outputs, window...].
Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight);
// The general form, for any window and any number of axes. `weight` is [C, outputs / groups, window...].
Tensor transposed_convolution(const Site& site, const Tensor& input, const Tensor& weight, const Window& window,
                              int64_t groups);

// Local response normalisation: x * (k + alpha * mean of the squares of `size` channels around x) ^ -beta.
struct ResponseNorm {
  int64_t size = 5;
  double alpha = 1;
  double beta = 0.75;
  double k = 1;
};
Tensor response_norm(const Site& site, const Tensor& input, const ResponseNorm& norm);

// Softmax over the channels of fp32 `logits`.
Tensor pixel_softmax(const Site& site, const Tensor& logits);

// Returns each pixel's cross-entropy times its class weight, as [N, H, W]. It is 0 where the label is ignored. `logits`
// must be fp32, and `labels` int64 and in range.
Tensor pixel_cross_entropy(const Site& site, const Tensor& logits, const Tensor& labels, const Tensor& class_weights);

}  // namespace candor::ops
