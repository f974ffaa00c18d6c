#include <limits>

#include "nn/backbone.h"
#include "nn/resnet_plan.h"

namespace candor::nn {
namespace {

Layer stem_pooling(const StemSpec& spec) {
  const size_t axes = spec.axes;
  Layer pool = max_pool("maxpool", {Shape(axes, 3), Shape(axes, 2), Shape(axes, spec.rounds_up ? 0 : 1)});
  if (!spec.rounds_up) return pool;
  return [=](const Tensor& input, const StepContext& context) {
    return pool(ops::pad_ends(input, Shape(axes, 0), Shape(axes, 1), -std::numeric_limits<double>::infinity()),
                context);
  };
}

}  // namespace

Layer factorised_convolution(Parameters& parameters, const std::string& name, const std::string& norm,
                             const ConvolutionSpec& whole) {
  const int64_t time = whole.size[0];
  const int64_t area = whole.size[1] * whole.size[2];
  const int64_t middle = whole.inputs * whole.outputs * time * area / ((area * whole.inputs) + (time * whole.outputs));
  return sequence({
      convolution(parameters, name + "_s",
                  {whole.inputs, middle, {1, whole.size[1], whole.size[2]}, {1, whole.stride[1], whole.stride[2]}}),
      batch_norm(parameters, norm + "_s", middle),
      relu(norm + "_s"),
      convolution(parameters, name + "_t", {middle, whole.outputs, {time, 1, 1}, {whole.stride[0], 1, 1}}),
      batch_norm(parameters, norm + "_t", whole.outputs),
  });
}

Layer stem(Parameters& parameters, const StemSpec& spec, const std::string& convolution_name, const std::string& norm,
           bool factorised) {
  const ConvolutionSpec first = first_convolution(spec);
  std::vector<Layer> layers;
  if (spec.folds_norms) {
    layers = {[folded = folded_convolution(parameters, convolution_name, norm, first, true)](
                  const Tensor& input, const StepContext& context) { return folded(input, {}, context); }};
  } else if (factorised) {
    layers = {factorised_convolution(parameters, convolution_name, norm, first)};
  } else {
    layers = {convolution(parameters, convolution_name, first), batch_norm(parameters, norm, spec.outputs)};
  }
  // ReLU and max pooling commute, and after the pooling there is an eighth as much to do.
  if (spec.max_pool) layers.push_back(stem_pooling(spec));
  if (!spec.folds_norms) layers.push_back(relu(norm));
  return sequence(std::move(layers));
}

}  // namespace candor::nn
