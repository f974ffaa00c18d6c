#pragma once

#include <string>

#include "ops/kernel.h"
#include "ops/window.h"

// The operations that models call. Feature maps are [N, C, H, W] or [N, C, T, H, W], in fp32 or bf16. Parameters are
// fp32. Each function throws Fault if the shapes are invalid.
namespace candor::ops {

class Kernels;

// A call site: the Kernels object that runs the operation, and the layer to name in findings.
struct Site {
  Kernels& kernels;
  std::string layer;
  bool allows_int16 = false;  // whether a convolution of fp32 maps may multiply in int16
};

// `weight` is [outputs, C / groups, window...]. The input may have any number of spatial axes. With none, this is a
// matrix product.
Tensor convolution(const Site& site, const Tensor& input, const Tensor& weight, const Shape& stride,
                   const Shape& padding, int64_t groups = 1, const Shape& dilation = {});

// Adds `bias` [C] to each position. Overwrites `input`.
Tensor add_bias(const Site& site, const Tensor& input, const Tensor& bias);
// Computes relu(input + bias + residual) in one pass. The residual may be undefined. Overwrites `input`.
Tensor add_bias_relu(const Site& site, const Tensor& input, const Tensor& bias, const Tensor& residual = {});

constexpr double kNormEpsilon = 1e-5;

struct NormParameters {
  Tensor weight, bias, running_mean, running_var;
  double epsilon = kNormEpsilon;
};
// With `from_batch` it normalises by the batch's statistics and updates the running ones.
Tensor batch_norm(const Site& site, const Tensor& input, const NormParameters& norm, bool from_batch);

// Overwrites `input`.
Tensor relu(const Site& site, const Tensor& input);

// `overhang` is further padding at the end of each axis, for pooling that rounds its size up. It may be empty.
Tensor max_pool(const Site& site, const Tensor& input, const Window& window, const Shape& overhang = {});
// Padding counts as zeros.
Tensor mean_pool(const Site& site, const Tensor& input, const Window& window, const Shape& overhang = {});
// Global average pooling. Returns fp32 [N, C].
Tensor global_mean(const Site& site, const Tensor& input);

// Maps [N, ..., inputs] to [N, ..., outputs].
Tensor linear(const Site& site, const Tensor& input, const Tensor& weight, const Tensor& bias);

// Returns the loss of each row of fp32 `logits` [N, classes]. `labels` must be int64 and in range.
Tensor cross_entropy(const Site& site, const Tensor& logits, const Tensor& labels);

}  // namespace candor::ops
