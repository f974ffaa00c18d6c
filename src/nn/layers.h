#pragma once

#include <functional>
#include <string>
#include <vector>

#include "nn/parameters.h"
#include "nn/step_context.h"

// Each function declares a layer's parameters as NAME.weight and so on, and returns the layer.
namespace candor::nn {

using Layer = std::function<Tensor(const Tensor& input, const StepContext& context)>;
// One that adds a residual, which may be undefined.
using JoiningLayer = std::function<Tensor(const Tensor& input, const Tensor& residual, const StepContext& context)>;

struct ConvolutionSpec {
  int64_t inputs = 0;
  int64_t outputs = 0;
  Shape size;  // padded by half of it
  Shape stride;
  int64_t groups = 1;
  int64_t dilation = 1;
};

// Declares a vector that starts with `value` throughout.
const Parameter& constant(Parameters& parameters, std::string name, int64_t size, float value, bool is_statistic);

// No bias; starts from Kaiming's normal distribution by fan-out.
Layer convolution(Parameters& parameters, const std::string& name, const ConvolutionSpec& spec);
// When frozen, it keeps its statistics too.
Layer batch_norm(Parameters& parameters, const std::string& name, int64_t channels);
// The same, and then the residual and a ReLU.
JoiningLayer batch_norm_relu(Parameters& parameters, const std::string& name, int64_t channels);
// A convolution and a batch norm that must stay frozen, computed as one convolution with a bias. With `rectifies` the
// residual and a ReLU follow.
JoiningLayer folded_convolution(Parameters& parameters, const std::string& name, const std::string& norm_name,
                                const ConvolutionSpec& spec, bool rectifies);
Layer linear(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs);
// Overwrites its input.
Layer relu(const std::string& name);
Layer max_pool(const std::string& name, const ops::Window& window);
Layer mean_pool(const std::string& name, const Shape& size);
Layer global_mean(const std::string& name);
Layer sequence(std::vector<Layer> layers);

}  // namespace candor::nn
