#pragma once

#include "ops/fast/tiling.h"
#include "ops/tensor.h"

// Winograd convolution. Feature maps are fp32 or bf16 and channels-last. The transforms are in fp32, and the products
// in fp32 or int16.
namespace candor::ops::fast {

// A view of the weights. Negative strides flip it without a copy. Either output_stride or input_stride is 1.
struct Filter {
  const float* first = nullptr;
  int64_t time_stride = 0;
  int64_t pixel_stride = 0;  // the kernel's pixels are in row-major order
  int64_t output_stride = 0;
  int64_t input_stride = 0;
};

void winograd_convolve(const Problem& problem, const Tensor& input, const Filter& filter, const Tensor& output);

// `gradient` is fp32, and laid out as [output][time][y][x][input].
void winograd_weight_gradient(const Problem& problem, const Tensor& input, const Tensor& output_gradient,
                              const Tensor& gradient);

// Estimates the speedup of either function above over a direct convolution whose products are as wide.
double winograd_gain(const Problem& problem);

}  // namespace candor::ops::fast
