#pragma once

#include "ops/tensor.h"

// The CPU loops of batch norm, biases and ReLU, over channels-last feature maps in fp32 or bf16. No result depends on
// the number of threads.
namespace candor::ops {

// Maps x to (x - mean) * scale + bias. Each points to one float for each channel. Without a scale it is x + bias.
struct ChannelAffine {
  const float* mean = nullptr;
  const float* scale = nullptr;
  const float* bias = nullptr;
};

// Writes the affine map of `input`, plus the residual if that is defined, with or without ReLU. It may work in place.
void apply_affine(const Tensor& input, const ChannelAffine& affine, const Tensor& residual, bool rectifies,
                  const Tensor& output);

// It runs on the calling thread.
void round_to_bf16(const float* values, int64_t count, at::BFloat16* rounded);

struct ChannelSums {
  // Returns the first sums as an fp32 tensor.
  [[nodiscard]] Tensor totals() const;

  std::vector<double> first;
  std::vector<double> second;
};

// Returns the sums of x - shift, and of its square.
ChannelSums shifted_sums(const Tensor& input, const float* shift);

// The gradient that reaches an affine map, perhaps through a ReLU.
struct PassedGradient {
  Tensor gradient;
  Tensor input;  // may be undefined if there is no scale
  ChannelAffine affine;
  bool rectifies = false;
  // Where the ReLU's input can't be computed again, its output is given, and what passes is written to `passed`.
  Tensor output;
  Tensor passed;
};

// Returns the sums of what passes, and of that times x - mean.
ChannelSums gradient_sums(const PassedGradient& source);
// Returns scale * (passed - level - slope * (x - mean)). Any `passed` must have been written by gradient_sums().
Tensor affine_input_gradient(const PassedGradient& source, const float* level, const float* slope);

}  // namespace candor::ops
