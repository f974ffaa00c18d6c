// The layers of layers.h that have parameters.
#include "nn/layers.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/full.h>
#include <c10/util/accumulate.h>

#include <cmath>

#include <ATen/ops/tensor.h>
#include "nn/export.h"
#include "nn/shared_norm.h"
#include "ops/batch_norm.h"
#include "ops/pixelwise.h"
#include "ops/random.h"

namespace candor::nn {
namespace {

const Parameter& uniform(Parameters& parameters, std::string name, const Shape& shape, double bound) {
  return parameters.declare({.name = std::move(name), .shape = shape, .initial_value = [=](Rng rng) {
                               return ops::random_uniform(shape, -bound, bound, rng);
                             }});
}

double kaiming_deviation(int64_t fan_out) { return std::sqrt(2.0 / static_cast<double>(fan_out)); }

struct Convolution {
  Convolution(Parameters& parameters, const std::string& name, ConvolutionSpec given) : spec(std::move(given)) {
    Shape shape = {spec.outputs, spec.inputs / spec.groups};
    shape.insert(shape.end(), spec.size.begin(), spec.size.end());
    const int64_t fan_out = spec.outputs * c10::multiply_integers(spec.size);
    weight = &normal(parameters, name + ".weight", shape, kaiming_deviation(fan_out));
    if (spec.bias) bias = &constant(parameters, name + ".bias", spec.outputs, 0, false);
  }

  // Leaves the bias out.
  [[nodiscard]] Tensor run(const ops::Site& site, const Tensor& input, const Tensor& kernel) const {
    Shape padding;
    for (const int64_t size : spec.size) padding.push_back(size / 2 * spec.dilation);
    return ops::convolution(site, input, kernel, spec.stride, padding, spec.groups,
                            Shape(padding.size(), spec.dilation));
  }

  [[nodiscard]] onnx::Value add_nodes(const onnx::Value& input) const {
    return export_convolution(input, *weight, bias, spec.stride, spec.groups, spec.dilation);
  }

  ConvolutionSpec spec;
  const Parameter* weight = nullptr;
  const Parameter* bias = nullptr;
};

struct Norm {
  Norm(Parameters& parameters, std::string layer, int64_t channels)
      : name(std::move(layer)),
        weight(&constant(parameters, name + ".weight", channels, 1, false)),
        bias(&constant(parameters, name + ".bias", channels, 0, false)),
        mean(&constant(parameters, name + ".running_mean", channels, 0, true)),
        variance(&constant(parameters, name + ".running_var", channels, 1, true)) {}

  [[nodiscard]] bool uses_batch(const StepContext& context) const { return context.training && !weight->is_frozen(); }

  [[nodiscard]] NormCall call(const Tensor& input, const Tensor& running_mean, const StepContext& context) const {
    return norm_call(name, input, {{weight->value, bias->value, running_mean, variance->value}, uses_batch(context)},
                     context);
  }

  [[nodiscard]] onnx::Value add_nodes(const onnx::Value& input) const {
    input.graph->layer = name;
    onnx::Values inputs = {input};
    for (const Parameter* part : {weight, bias, mean, variance}) inputs.push_back(initializer(*input.graph, *part));
    return onnx::op("BatchNormalization", inputs, {{"epsilon", ops::kNormEpsilon}});
  }

  std::string name;
  const Parameter* weight;
  const Parameter* bias;
  const Parameter* mean;
  const Parameter* variance;
};

onnx::Value export_residual_relu(const onnx::Value& map, const Value& residual) {
  return onnx::op("Relu", {residual.is_symbolic() ? map + residual.symbol() : map});
}

}  // namespace

const Parameter& normal(Parameters& parameters, std::string name, const Shape& shape, double deviation) {
  return parameters.declare({.name = std::move(name), .shape = shape, .initial_value = [=](Rng rng) {
                               return ops::random_normal(shape, deviation, rng);
                             }});
}

const Parameter& constant(Parameters& parameters, std::string name, int64_t size, float value, bool is_statistic) {
  return parameters.declare(
      {.name = std::move(name), .shape = {size}, .is_statistic = is_statistic, .initial_value = [=](Rng) {
         return at::full({size}, value, at::kFloat);
       }});
}

Layer convolution(Parameters& parameters, const std::string& name, const ConvolutionSpec& spec) {
  const Convolution conv(parameters, name, spec);
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        const ops::Site site = context.at(name);
        const Tensor map = conv.run(site, input, conv.weight->value);
        return context.tap(name, conv.bias != nullptr ? ops::add_bias(site, map, conv.bias->value) : map);
      },
      [=](const onnx::Value& input) { return conv.add_nodes(input); });
}

Layer logit_convolution(Parameters& parameters, const std::string& name, const LogitSpec& spec) {
  Shape shape = {spec.outputs, spec.inputs};
  shape.resize(2 + spec.axes, 1);
  const Parameter* weight = &normal(parameters, name + ".weight", shape, spec.deviation);
  const Parameter* bias =
      &parameters.declare({.name = name + ".bias", .shape = {spec.outputs}, .initial_value = [=](Rng) {
                             return at::tensor(spec.biases).repeat({spec.outputs / std::ssize(spec.biases)});
                           }});
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        const ops::Site site = context.at(name);
        const Tensor products = ops::convolution(site, input, weight->value, Shape(spec.axes, 1), Shape(spec.axes, 0));
        return context.tap(name, ops::add_bias(site, products.to(at::kFloat), bias->value));
      },
      [=](const onnx::Value& input) { return export_convolution(input, *weight, bias); });
}

Layer batch_norm(Parameters& parameters, const std::string& name, int64_t channels) {
  const Norm norm(parameters, name, channels);
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        const auto [values, from_batch] = norm.call(input, norm.mean->value, context);
        return context.tap(name, ops::batch_norm(context.at(name), input, values, from_batch));
      },
      [=](const onnx::Value& input) { return norm.add_nodes(input); });
}

Layer linear(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs) {
  const double bound = 1 / std::sqrt(static_cast<double>(inputs));
  const Parameter* weight = &uniform(parameters, name + ".weight", {outputs, inputs}, bound);
  const Parameter* bias = &uniform(parameters, name + ".bias", {outputs}, bound);
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        return context.tap(name, ops::linear(context.at(name), input, weight->value, bias->value));
      },
      [=](const onnx::Value& input) { return export_linear(input, *weight, *bias); });
}

Layer without_residual(ResidualLayer layer) {
  return
      [layer = std::move(layer)](const Value& input, const StepContext& context) { return layer(input, {}, context); };
}

Layer batch_norm_relu(Parameters& parameters, const std::string& name, int64_t channels) {
  const Norm norm(parameters, name, channels);
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        const auto [values, from_batch] = norm.call(input, norm.mean->value, context);
        return context.tap(name, ops::batch_norm_relu(context.at(name), input, values, from_batch));
      },
      [=](const onnx::Value& input) { return export_residual_relu(norm.add_nodes(input), {}); });
}

// A bias just before a batch norm only shifts the mean that the norm subtracts again. So it is subtracted from the
// running mean instead of being added to the map, and its gradient, which is zero, is not computed.
ResidualLayer convolution_norm_relu(Parameters& parameters, const std::string& name, const std::string& norm_name,
                                    const ConvolutionSpec& spec) {
  const Convolution conv(parameters, name, spec);
  const Norm norm(parameters, norm_name, spec.outputs);
  return [=](const Value& input, const Value& residual, const StepContext& context) -> Value {
    if (input.is_symbolic()) return export_residual_relu(norm.add_nodes(conv.add_nodes(input.symbol())), residual);
    const bool is_shifted = conv.bias != nullptr;
    const Tensor mean = is_shifted ? norm.mean->value - conv.bias->value.detach() : norm.mean->value;
    Tensor map = context.tap(name, conv.run(context.at(name), input.tensor(), conv.weight->value));
    const auto [values, from_batch] = norm.call(map, mean, context);
    map =
        context.tap(norm_name, ops::batch_norm_relu(context.at(norm_name), map, values, from_batch, residual.tensor()));
    if (is_shifted && norm.uses_batch(context)) norm.mean->value.copy_(mean + conv.bias->value.detach());
    return map;
  };
}

ResidualLayer folded_convolution(Parameters& parameters, const std::string& name, const std::string& norm_name,
                                 const ConvolutionSpec& spec, bool has_relu) {
  TORCH_CHECK(!spec.bias, "the folded convolution ", name, " cannot have a bias");
  const Convolution conv(parameters, name, spec);
  const Norm norm(parameters, norm_name, spec.outputs);
  return [=](const Value& input, const Value& residual, const StepContext& context) -> Value {
    if (input.is_symbolic()) {
      const onnx::Value map = norm.add_nodes(conv.add_nodes(input.symbol()));
      return has_relu ? export_residual_relu(map, residual) : map;
    }
    const Tensor scale = norm.weight->value * (norm.variance->value + ops::kNormEpsilon).rsqrt();
    const Tensor bias = norm.bias->value - (norm.mean->value * scale);
    const ops::Site site = context.at(name);
    const Tensor map = conv.run(site, input.tensor(), (conv.weight->value.movedim(0, -1) * scale).movedim(-1, 0));
    return context.tap(
        name, has_relu ? ops::add_bias_relu(site, map, bias, residual.tensor()) : ops::add_bias(site, map, bias));
  };
}

Layer transposed_convolution_relu(Parameters& parameters, const std::string& name, int64_t inputs, int64_t outputs,
                                  const Shape& size) {
  Shape shape = {inputs, outputs};
  shape.insert(shape.end(), size.begin(), size.end());
  const Parameter* weight =
      &normal(parameters, name + ".weight", shape, kaiming_deviation(c10::multiply_integers(size) * outputs));
  const Parameter* bias = &constant(parameters, name + ".bias", outputs, 0, false);
  return primitive(
      name,
      [=](const Tensor& input, const StepContext& context) {
        const ops::Site site = context.at(name);
        const Tensor enlarged = ops::transposed_convolution(site, input, weight->value);
        return context.tap(name, ops::add_bias_relu(site, enlarged, bias->value));
      },
      [=](const onnx::Value& input) {
        const onnx::Values operands = {input, initializer(*input.graph, *weight), initializer(*input.graph, *bias)};
        return onnx::op("Relu", {onnx::op("ConvTranspose", operands, {{"kernel_shape", size}, {"strides", size}})});
      });
}

}  // namespace candor::nn
