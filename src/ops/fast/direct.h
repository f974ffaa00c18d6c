#pragma once

#include "ops/window.h"

// Direct convolution with any stride, dilation and groups, as a matrix product that reads the feature map in place.
// Feature maps are channels-last and have 2, 4 or 5 axes. They are multiplied in their own type, fp32 or bf16, and the
// sums are fp32. Weights and their gradients are fp32 and channels-last.
namespace candor::ops::fast {

// `bias` may be undefined. With a bias, the output may be fp32 for a bf16 input.
void direct_convolve(const Window& window, const Tensor& input, const Tensor& weight, const Tensor& bias,
                     const Tensor& output);
void direct_input_gradient(const Window& window, const Tensor& output_gradient, const Tensor& weight,
                           const Tensor& gradient);
void direct_weight_gradient(const Window& window, const Tensor& input, const Tensor& output_gradient,
                            const Tensor& gradient);

}  // namespace candor::ops::fast
