#pragma once

#include "ops/window.h"

// Convolutions between a map of very few channels and one of many. General kernels fill a vector with channels, and
// waste most of it on the thin map. Here its windows are unfolded into rows instead, a few at a time.
// All is fp32, and the maps have their channels last.
namespace candor::ops::fast {

// `weight` is [wide channels, thin channels, window...].
bool is_thin(at::IntArrayRef weight);

Tensor thin_convolve(const Window& window, const Tensor& thin, const Tensor& weight);
Tensor thin_weight_gradient(const Window& window, const Tensor& thin, const Tensor& wide);

}  // namespace candor::ops::fast
