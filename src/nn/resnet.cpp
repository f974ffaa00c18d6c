#include <ATen/ops/constant_pad_nd.h>
#include <fmt/format.h>

#include "nn/backbone.h"

namespace candor::nn {
namespace {

struct Block {
  std::string name;
  int64_t inputs = 0;
  int64_t width = 0;
  int64_t outputs = 0;
  int64_t stride = 1;
};

std::vector<ConvolutionSpec> convolutions_of(const ResNetSpec& spec, const Block& block) {
  const auto cube = [&](int64_t side) { return Shape(spec.stem.axes, side); };
  if (!spec.bottleneck) {
    return {{block.inputs, block.width, cube(3), cube(block.stride)}, {block.width, block.outputs, cube(3), cube(1)}};
  }
  const int64_t inner = spec.groups > 1 ? spec.groups * (block.width / 32) : block.width;
  return {{block.inputs, inner, cube(1), cube(1)},
          {inner, inner, cube(3), cube(block.stride), spec.groups},
          {inner, block.outputs, cube(1), cube(1)}};
}

Layer branch(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  const std::vector<ConvolutionSpec> convolutions = convolutions_of(spec, block);
  std::vector<Layer> layers;
  for (size_t i = 0; i < convolutions.size(); ++i) {
    const ConvolutionSpec& step = convolutions[i];
    const std::string name = fmt::format("{}.conv{}", block.name, i + 1);
    const std::string norm = fmt::format("{}.bn{}", block.name, i + 1);
    if (spec.pre_activation) {
      layers.insert(layers.end(),
                    {batch_norm(parameters, norm, step.inputs), relu(norm), convolution(parameters, name, step)});
      continue;
    }
    if (spec.factorised && step.size[0] > 1) {
      layers.push_back(factorised_convolution(parameters, name, norm, step));
    } else {
      layers.insert(layers.end(), {convolution(parameters, name, step), batch_norm(parameters, norm, step.outputs)});
    }
    if (i + 1 < convolutions.size()) layers.push_back(relu(norm));
  }
  return sequence(std::move(layers));
}

Layer shortcut(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  if (block.stride == 1 && block.inputs == block.outputs) return sequence({});
  const size_t axes = spec.stem.axes;
  if (!spec.padded_shortcut) {
    return sequence({convolution(parameters, block.name + ".downsample.0",
                                 {block.inputs, block.outputs, Shape(axes, 1), Shape(axes, block.stride)}),
                     batch_norm(parameters, block.name + ".downsample.1", block.outputs)});
  }
  return [block](const Tensor& input, const StepContext&) {
    Tensor kept = input;
    for (int64_t axis = 2; axis < input.dim(); ++axis) kept = kept.slice(axis, 0, std::nullopt, block.stride);
    return at::constant_pad_nd(kept.movedim(1, -1), {0, block.outputs - block.inputs}).movedim(-1, 1);
  };
}

Layer residual_block(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  const Layer residual = branch(parameters, spec, block);
  const Layer identity = shortcut(parameters, spec, block);
  const Layer activation = spec.pre_activation ? sequence({}) : relu(block.name);
  return [=](const Tensor& input, const StepContext& context) {
    const Tensor sum = residual(input, context);
    return context.tap(block.name, activation(sum.add_(identity(input, context)), context));
  };
}

}  // namespace

Backbone resnet(Parameters& parameters, const ResNetSpec& spec) {
  std::vector<Layer> layers = {stem(parameters, spec.stem, "conv1", "bn1", spec.factorised)};
  int64_t channels = spec.stem.outputs;
  for (size_t stage = 0; stage < spec.blocks.size(); ++stage) {
    for (int64_t index = 0; index < spec.blocks.at(stage); ++index) {
      const Block block{.name = fmt::format("layer{}.{}", stage + 1, index),
                        .inputs = channels,
                        .width = spec.widths.at(stage),
                        .outputs = spec.widths.at(stage) * spec.expansion,
                        .stride = stage > 0 && index == 0 ? 2 : 1};
      layers.push_back(residual_block(parameters, spec, block));
      channels = block.outputs;
    }
  }
  return {sequence(std::move(layers)), channels};
}

}  // namespace candor::nn
