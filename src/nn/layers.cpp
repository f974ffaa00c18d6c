#include "nn/layers.h"

#include <ATen/ops/full.h>
#include <c10/util/accumulate.h>

#include <cmath>

#include "ops/random.h"

namespace candor::nn {
namespace {

const Parameter& uniform(Parameters& parameters, std::string name, const Shape& shape, double bound) {
  return parameters.declare({.name = std::move(name), .shape = shape, .initial_value = [=](Rng rng) {
                               return ops::random_uniform(shape, -bound, bound, rng);
                             }});
}

}  // namespace

const Parameter& constant(Parameters& parameters, std::string name, int64_t size, float value, bool is_statistic) {
  return parameters.declare(
      {.name = std::move(name), .shape = {size}, .is_statistic = is_statistic, .initial_value = [=](Rng) {
         return at::full({size}, value, at::kFloat);
       }});
}

Layer convolution(Parameters& parameters, const std::string& name, const ConvolutionSpec& spec) {
  Shape shape = {spec.outputs, spec.inputs / spec.groups};
  Shape padding;
  for (const int64_t size : spec.size) {
    shape.push_back(size);
    padding.push_back(size / 2);
  }
  const double deviation = std::sqrt(2.0 / static_cast<double>(spec.outputs * c10::multiply_integers(spec.size)));
  const Parameter* weight =
      &parameters.declare({.name = name + ".weight", .shape = shape, .initial_value = [=](Rng rng) {
                             return ops::random_normal(shape, deviation, rng);
                           }});
  return [=](const Tensor& input, const StepContext& context) {
    return context.tap(name,
                       ops::convolution(context.at(name), input, weight->value, spec.stride, padding, spec.groups));
  };
}

Layer batch_norm(Parameters& parameters, const std::string& name, int64_t channels) {
  const Parameter* weight = &constant(parameters, name + ".weight", channels, 1, false);
  const Parameter* bias = &constant(parameters, name + ".bias", channels, 0, false);
  const Parameter* mean = &constant(parameters, name + ".running_mean", channels, 0, true);
  const Parameter* variance = &constant(parameters, name + ".running_var", channels, 1, true);
  return [=](const Tensor& input, const StepContext& context) {
    const ops::NormParameters norm{weight->value, bias->value, mean->value, variance->value};
    return context.tap(name, ops::batch_norm(context.at(name), input, norm, context.training && !weight->is_frozen()));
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
