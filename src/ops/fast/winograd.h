#pragma once

#include "ops/fast/tiling.h"
#include "ops/tensor.h"

// Maps are fp32 or bf16 with their channels last, and all the arithmetic is fp32.
namespace candor::ops::fast {

// Weights with strides of any sign, so that they can be seen flipped and transposed. One of the last two is 1.
struct Filter {
  const float* first = nullptr;
  int64_t time_stride = 0;
  int64_t pixel_stride = 0;  // a square's pixels follow each other row by row
  int64_t output_stride = 0;
  int64_t input_stride = 0;
};

void winograd_convolve(const Problem& problem, const Tensor& input, const Filter& filter, const Tensor& output);

// `gradient` is fp32, and laid out as [output][time][y][x][input].
void winograd_weight_gradient(const Problem& problem, const Tensor& input, const Tensor& output_gradient,
                              const Tensor& gradient);

// How many times faster than direct sums either is expected to be.
double winograd_gain(const Problem& problem);

}  // namespace candor::ops::fast
