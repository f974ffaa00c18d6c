#pragma once

#include "ops/window.h"

// Convolutions between a thin feature map, which has very few channels, and a wide one. General kernels vectorise over
// channels, which wastes most lanes on the thin map, so these use im2col on a few rows at a time. All tensors are fp32
// and channels-last.
namespace candor::ops::fast {

// Whether these kernels suit a `weight` of the shape [wide channels, thin channels, window...].
bool is_thin(at::IntArrayRef weight);

Tensor thin_convolve(const Window& window, const Tensor& thin, const Tensor& weight);
Tensor thin_weight_gradient(const Window& window, const Tensor& thin, const Tensor& wide);

}  // namespace candor::ops::fast
