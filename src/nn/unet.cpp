#include "nn/unet.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <cmath>

#include "nn/shared_norm.h"
#include "ops/norm_relu.h"
#include "ops/pixelwise.h"
#include "ops/random.h"

namespace candor::nn {
namespace {

constexpr int64_t kLevels = 4;
constexpr int64_t kSideMultiple = 1 << kLevels;

// A bias just before a batch norm only shifts the mean that the norm takes off again. So it is taken from the running
// mean instead of being added to the map, and its gradient, which is zero, is not computed.
Layer convolution_norm_relu(Parameters& parameters, const std::string& block, const std::string& index, int64_t inputs,
                            int64_t outputs) {
  const std::string name = block + ".bn" + index;
  const Layer convolve = convolution(parameters, block + ".conv" + index, {inputs, outputs, {3, 3}, {1, 1}});
  const Parameter* shift = &constant(parameters, block + ".conv" + index + ".bias", outputs, 0, false);
  const Parameter* weight = &constant(parameters, name + ".weight", outputs, 1, false);
  const Parameter* bias = &constant(parameters, name + ".bias", outputs, 0, false);
  const Parameter* mean = &constant(parameters, name + ".running_mean", outputs, 0, true);
  const Parameter* variance = &constant(parameters, name + ".running_var", outputs, 1, true);
  return [=](const Tensor& input, const StepContext& context) {
    const bool from_batch = context.training && !weight->is_frozen();
    const ops::NormParameters norm{weight->value, bias->value, mean->value - shift->value.detach(), variance->value};
    Tensor map = convolve(input, context);
    const NormCall call = norm_call(name, map, {norm, from_batch}, context);
    map = context.tap(name, ops::batch_norm_relu(context.at(name), map, call.parameters, call.from_batch));
    if (from_batch) mean->value.copy_(norm.running_mean + shift->value.detach());
    return map;
  };
}

Layer block(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs) {
  return sequence({convolution_norm_relu(parameters, name, "1", inputs, outputs),
                   convolution_norm_relu(parameters, name, "2", outputs, outputs)});
}

const Parameter& normal(Parameters& parameters, const std::string& name, const Shape& shape, double deviation) {
  return parameters.declare({.name = name, .shape = shape, .initial_value = [=](Rng rng) {
                               return ops::random_normal(shape, deviation, rng);
                             }});
}

// By fan-out its weights would start near 1, and a class that drew only bad signs would take long to appear.
Layer head_layer(Parameters& parameters, int64_t inputs, int64_t outputs) {
  const Parameter* weight = &normal(parameters, "head.weight", {outputs, inputs, 1, 1}, 0.1);
  const Parameter* bias = &constant(parameters, "head.bias", outputs, 0, false);
  return [=](const Tensor& input, const StepContext& context) {
    const ops::Site site = context.at("head");
    const Tensor products = ops::convolution(site, input, weight->value, {1, 1}, {0, 0});
    return context.tap("head", ops::add_bias(site, products.to(at::kFloat), bias->value));
  };
}

Layer upsampling(Parameters& parameters, const std::string& name, int64_t outputs) {
  const double deviation = std::sqrt(2.0 / static_cast<double>(4 * outputs));
  const Parameter* weight = &normal(parameters, name + ".weight", {2 * outputs, outputs, 2, 2}, deviation);
  const Parameter* bias = &constant(parameters, name + ".bias", outputs, 0, false);
  return [=](const Tensor& input, const StepContext& context) {
    const ops::Site site = context.at(name);
    const Tensor enlarged = ops::transposed_convolution(site, input, weight->value);
    return context.tap(name, ops::add_bias_relu(site, enlarged, bias->value));
  };
}

Tensor padded(const Tensor& input) {
  const auto lack = [&](int64_t axis) { return (kSideMultiple - (input.size(axis) % kSideMultiple)) % kSideMultiple; };
  return lack(2) + lack(3) == 0 ? input : at::constant_pad_nd(input, {0, lack(3), 0, lack(2)});
}

}  // namespace

Layer unet(Parameters& parameters, const UNetSpec& spec) {
  std::vector<Layer> down = {block(parameters, "down1", spec.inputs, spec.width)};
  for (int64_t level = 1; level <= kLevels; ++level) {
    const std::string name = level == kLevels ? "bottom" : "down" + std::to_string(level + 1);
    down.push_back(sequence({max_pool(name + ".pool", {{2, 2}, {2, 2}, {0, 0}}),
                             block(parameters, name, spec.width << (level - 1), spec.width << level)}));
  }
  std::vector<std::pair<Layer, Layer>> up;
  for (int64_t level = kLevels; level >= 1; --level) {
    const std::string name = "up" + std::to_string(level);
    const int64_t width = spec.width << (level - 1);
    Layer enlarge = upsampling(parameters, name + ".upconv", width);
    up.emplace_back(std::move(enlarge), block(parameters, name, 2 * width, width));
  }
  const Layer head = head_layer(parameters, spec.width, spec.outputs);

  return [=](const Tensor& input, const StepContext& context) {
    Tensors maps = {padded(input)};
    for (const Layer& layer : down) maps.push_back(layer(maps.back(), context));
    for (const auto& [enlarge, mix] : up) {
      const Tensor joined = at::cat({maps[maps.size() - 2], enlarge(maps.back(), context)}, 1);
      maps.pop_back();
      maps.back() = mix(joined, context);
    }
    return head(maps.back(), context).narrow(2, 0, input.size(2)).narrow(3, 0, input.size(3));
  };
}

}  // namespace candor::nn
