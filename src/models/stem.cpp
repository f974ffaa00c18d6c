#include "models/stem.h"

namespace candor::models {

using namespace nn;

Layer factorised_convolution(Parameters& parameters, const std::string& name, const std::string& norm,
                             const ConvolutionSpec& whole) {
  const int64_t time = whole.size[0];
  const int64_t area = whole.size[1] * whole.size[2];
  const int64_t middle = whole.inputs * whole.outputs * time * area / ((area * whole.inputs) + (time * whole.outputs));
  return sequence({
      convolution(parameters, name + "_s",
                  {whole.inputs, middle, {1, whole.size[1], whole.size[2]}, {1, whole.stride[1], whole.stride[2]}}),
      batch_norm_relu(parameters, norm + "_s", middle),
      convolution(parameters, name + "_t", {middle, whole.outputs, {time, 1, 1}, {whole.stride[0], 1, 1}}),
      batch_norm(parameters, norm + "_t", whole.outputs),
  });
}

Layer stem(Parameters& parameters, const StemSpec& spec, const std::string& name, const std::string& norm,
           bool factorised) {
  const auto cube = [&](int64_t side) { return Shape(spec.axes, side); };
  ConvolutionSpec first{spec.inputs, spec.outputs, cube(7), cube(2)};
  if (spec.axes == 3) {
    first.size[0] = spec.time_size;
    first.stride[0] = spec.time_stride;
  }
  std::vector<Layer> layers;
  if (spec.folds_norms) {
    layers = {without_residual(folded_convolution(parameters, name, norm, first, true))};
  } else if (factorised) {
    layers = {factorised_convolution(parameters, name, norm, first)};
  } else {
    layers = {convolution(parameters, name, first), batch_norm(parameters, norm, spec.outputs)};
  }
  // ReLU and max pooling commute, and the pooled map is smaller, so the ReLU comes last.
  if (spec.max_pool)
    layers.push_back(max_pool("maxpool", {cube(3), cube(2), cube(spec.rounds_up ? 0 : 1)}, spec.rounds_up ? 1 : 0));
  if (!spec.folds_norms) layers.push_back(relu(norm));
  return sequence(std::move(layers));
}

}  // namespace candor::models
