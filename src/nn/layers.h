#pragma once

#include "nn/parameters.h"
#include "nn/value.h"

// The primitive layers. A model that is made of them runs on verified kernels and exports to ONNX, with no code for
// either. Feature maps are [N, C, H, W], or [N, C, T, H, W] where sizes and strides have three entries.
//
// A function that takes Parameters declares the layer's own under PyTorch's names (NAME.weight and so on), in the order
// of the calls. Findings refer to a layer by its name. A residual block looks like this:
//
//   const Layer branch = sequence({convolution(parameters, "conv", {64, 64, {3, 3}, {1, 1}}),
//                                  batch_norm(parameters, "bn", 64), relu("bn")});
//   const Layer block = [=](const Value& x, const StepContext& context) { return add(x, branch(x, context)); };
namespace candor::nn {

// Declares a vector that is initialised to `value`. A statistic is what PyTorch calls a buffer.
const Parameter& constant(Parameters& parameters, std::string name, int64_t size, float value, bool is_statistic);
// Declares a tensor that is initialised from a normal distribution with the standard deviation `deviation`.
const Parameter& normal(Parameters& parameters, std::string name, const Shape& shape, double deviation);

// Layers with parameters

struct ConvolutionSpec {
  int64_t inputs = 0;
  int64_t outputs = 0;
  Shape size;  // the input is padded by half of it
  Shape stride;
  int64_t groups = 1;
  int64_t dilation = 1;
  bool bias = false;
};

// The weight is initialised from Kaiming's normal distribution by fan-out, and the bias to zero.
Layer convolution(Parameters& parameters, const std::string& name, const ConvolutionSpec& spec);
struct LogitSpec {
  int64_t inputs = 0;
  int64_t outputs = 0;
  double deviation = 0.01;          // of the normal distribution that the weight is initialised from
  std::vector<float> biases = {0};  // the initial ones, repeated over the outputs
  size_t axes = 2;
};

// A 1x1 convolution with a bias, which gives fp32 logits at any precision.
Layer logit_convolution(Parameters& parameters, const std::string& name, const LogitSpec& spec);
// If its weight is frozen, it does not update its running statistics either.
Layer batch_norm(Parameters& parameters, const std::string& name, int64_t channels);
// Maps [N, ..., inputs] to [N, ..., outputs], with a bias.
Layer linear(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs);

// Layers without parameters

// Overwrites its input.
Layer relu(const std::string& name);
// `end_padding` is added to the window's padding at the end of each axis, for pooling that rounds its size up.
Layer max_pool(const std::string& name, const ops::Window& window, int64_t end_padding = 0);
// Average pooling, with a stride of `size`.
Layer mean_pool(const std::string& name, const Shape& size);
// Global average pooling. It returns fp32 [N, C].
Layer global_mean(const std::string& name);

// Functions of values

Value add(const Value& a, const Value& b);
// The same, but it overwrites `a`, which saves memory. A ReLU's output must not be overwritten.
Value add_in_place(const Value& a, const Value& b);
// Concatenates along the channels.
Value concatenate(const Values& maps);
// Keeps every stride[i]-th position along spatial axis i.
Value subsample(const Value& map, const Shape& stride);
// Appends `count` channels of zeros.
Value pad_channels(const Value& map, int64_t count);
// Pads the bottom and the right of [N, C, H, W] with zeros, until H and W are multiples of `multiple`.
Value pad_to_multiple(const Value& map, int64_t multiple);
// Crops the bottom and the right of [N, C, H, W] to the size of `model`.
Value crop_like(const Value& map, const Value& model);

// Enlarges [N, C, H, W] by repeating each position `factor` times along H and W.
Value upsample(const Value& map, int64_t factor);

// Resizes [N, C, H, W] bilinearly by `numerator` / `denominator`, which must give whole sizes.
Value resize_by(const Value& map, int64_t numerator, int64_t denominator);

// PyTorch's pixel_shuffle, from [N, C * factor * factor, H, W] to [N, C, H * factor, W * factor].
Value pixel_shuffle(const Value& map, int64_t factor);

// Fused layers. Each computes what a sequence of the layers above would, in fewer passes over memory.

// A layer that adds a residual before its ReLU. The residual may be empty.
using ResidualLayer = std::function<Value(const Value& input, const Value& residual, const StepContext& context)>;

Layer without_residual(ResidualLayer layer);

Layer batch_norm_relu(Parameters& parameters, const std::string& name, int64_t channels);
// A convolution, batch norm, the residual and ReLU. The convolution may have a bias.
ResidualLayer convolution_norm_relu(Parameters& parameters, const std::string& name, const std::string& norm_name,
                                    const ConvolutionSpec& spec);
// A convolution with no bias and a batch norm that must stay frozen, computed as one convolution. The residual and ReLU
// follow only with `has_relu`.
ResidualLayer folded_convolution(Parameters& parameters, const std::string& name, const std::string& norm_name,
                                 const ConvolutionSpec& spec, bool has_relu);
// A transposed convolution with a bias, and ReLU. Its stride is its size, so it enlarges each axis by that factor.
Layer transposed_convolution_relu(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs,
                                  const Shape& size = {2, 2});

}  // namespace candor::nn
