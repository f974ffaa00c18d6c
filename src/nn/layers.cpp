#include "nn/layers.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/full.h>
#include <c10/util/accumulate.h>

#include <cmath>

#include "nn/shared_norm.h"
#include "ops/norm_relu.h"
#include "ops/random.h"

namespace candor::nn {
namespace {

const Parameter& uniform(Parameters& parameters, std::string name, const Shape& shape, double bound) {
  return parameters.declare({.name = std::move(name), .shape = shape, .initial_value = [=](Rng rng) {
                               return ops::random_uniform(shape, -bound, bound, rng);
                             }});
}

const Parameter& kernel_weight(Parameters& parameters, const std::string& name, const ConvolutionSpec& spec) {
  Shape shape = {spec.outputs, spec.inputs / spec.groups};
  shape.insert(shape.end(), spec.size.begin(), spec.size.end());
  const double deviation = std::sqrt(2.0 / static_cast<double>(spec.outputs * c10::multiply_integers(spec.size)));
  return parameters.declare({.name = name + ".weight", .shape = shape, .initial_value = [=](Rng rng) {
                               return ops::random_normal(shape, deviation, rng);
                             }});
}

Tensor convolve(const ops::Site& site, const Tensor& input, const Tensor& weight, const ConvolutionSpec& spec) {
  Shape padding;
  for (const int64_t size : spec.size) padding.push_back(size / 2 * spec.dilation);
  return ops::convolution(site, input, weight, spec.stride, padding, spec.groups, Shape(padding.size(), spec.dilation));
}

struct Norm {
  Norm(Parameters& parameters, const std::string& name, int64_t channels)
      : weight(&constant(parameters, name + ".weight", channels, 1, false)),
        bias(&constant(parameters, name + ".bias", channels, 0, false)),
        mean(&constant(parameters, name + ".running_mean", channels, 0, true)),
        variance(&constant(parameters, name + ".running_var", channels, 1, true)) {}

  [[nodiscard]] NormCall call(const std::string& name, const Tensor& input, const StepContext& context) const {
    const bool from_batch = context.training && !weight->is_frozen();
    return norm_call(name, input, {{weight->value, bias->value, mean->value, variance->value}, from_batch}, context);
  }

  const Parameter* weight;
  const Parameter* bias;
  const Parameter* mean;
  const Parameter* variance;
};

}  // namespace

const Parameter& constant(Parameters& parameters, std::string name, int64_t size, float value, bool is_statistic) {
  return parameters.declare(
      {.name = std::move(name), .shape = {size}, .is_statistic = is_statistic, .initial_value = [=](Rng) {
         return at::full({size}, value, at::kFloat);
       }});
}

Layer convolution(Parameters& parameters, const std::string& name, const ConvolutionSpec& spec) {
  const Parameter* weight = &kernel_weight(parameters, name, spec);
  return [=](const Tensor& input, const StepContext& context) {
    return context.tap(name, convolve(context.at(name), input, weight->value, spec));
  };
}

Layer batch_norm(Parameters& parameters, const std::string& name, int64_t channels) {
  const Norm norm(parameters, name, channels);
  return [=](const Tensor& input, const StepContext& context) {
    const auto [values, from_batch] = norm.call(name, input, context);
    return context.tap(name, ops::batch_norm(context.at(name), input, values, from_batch));
  };
}

JoiningLayer batch_norm_relu(Parameters& parameters, const std::string& name, int64_t channels) {
  const Norm norm(parameters, name, channels);
  return [=](const Tensor& input, const Tensor& residual, const StepContext& context) {
    const auto [values, from_batch] = norm.call(name, input, context);
    return context.tap(name, ops::batch_norm_relu(context.at(name), input, values, from_batch, residual));
  };
}

JoiningLayer folded_convolution(Parameters& parameters, const std::string& name, const std::string& norm_name,
                                const ConvolutionSpec& spec, bool rectifies) {
  const Parameter* weight = &kernel_weight(parameters, name, spec);
  const Norm norm(parameters, norm_name, spec.outputs);
  return [=](const Tensor& input, const Tensor& residual, const StepContext& context) {
    const Tensor scale = norm.weight->value * (norm.variance->value + ops::kNormEpsilon).rsqrt();
    const Tensor bias = norm.bias->value - (norm.mean->value * scale);
    const ops::Site site = context.at(name);
    const Tensor map = convolve(site, input, (weight->value.movedim(0, -1) * scale).movedim(-1, 0), spec);
    return context.tap(name,
                       rectifies ? ops::add_bias_relu(site, map, bias, residual) : ops::add_bias(site, map, bias));
  };
}

Layer linear(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs) {
  const double bound = 1 / std::sqrt(static_cast<double>(inputs));
  const Parameter* weight = &uniform(parameters, name + ".weight", {outputs, inputs}, bound);
  const Parameter* bias = &uniform(parameters, name + ".bias", {outputs}, bound);
  return [=](const Tensor& input, const StepContext& context) {
    return context.tap(name, ops::linear(context.at(name), input, weight->value, bias->value));
  };
}

Layer relu(const std::string& name) {
  return [=](const Tensor& input, const StepContext& context) { return ops::relu(context.at(name), input); };
}

Layer max_pool(const std::string& name, const ops::Window& window) {
  return [=](const Tensor& input, const StepContext& context) {
    return context.tap(name, ops::max_pool(context.at(name), input, window));
  };
}

Layer mean_pool(const std::string& name, const Shape& size) {
  return [=](const Tensor& input, const StepContext& context) {
    return context.tap(name, ops::mean_pool(context.at(name), input, size));
  };
}

Layer global_mean(const std::string& name) {
  return [=](const Tensor& input, const StepContext& context) {
    return context.tap(name, ops::global_mean(context.at(name), input));
  };
}

Layer sequence(std::vector<Layer> layers) {
  return [layers = std::move(layers)](const Tensor& input, const StepContext& context) {
    Tensor map = input;
    for (const Layer& layer : layers) map = layer(map, context);
    return map;
  };
}

}  // namespace candor::nn
