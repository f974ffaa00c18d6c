#pragma once

#include "ops/window.h"

// Max and mean pooling on the CPU, over channels-last feature maps in fp32 or bf16 with two or three spatial axes. The
// output's size implies the padding at the end of each axis. A mean counts padding as zeros.
namespace candor::ops {

// The index of a window's maximum is kept in one byte.
constexpr int64_t kMostPooledTaps = 256;

// With `winners`, which is like the output but of bytes, these take the maximum. Without, they take the mean.
void pool_windows(const Window& window, const Tensor& input, const Tensor& output, const Tensor& winners);
void unpool_windows(const Window& window, const Tensor& output_gradient, const Tensor& winners, const Tensor& gradient);

}  // namespace candor::ops
