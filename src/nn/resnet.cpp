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
  int64_t first_dilation = 1;  // up to and with the convolution that has, or would have had, the stride
  int64_t dilation = 1;
};

std::vector<ConvolutionSpec> convolutions_of(const ResNetSpec& spec, const Block& block) {
  const auto cube = [&](int64_t side) { return Shape(spec.stem.axes, side); };
  if (!spec.bottleneck) {
    return {{block.inputs, block.width, cube(3), cube(block.stride), 1, block.first_dilation},
            {block.width, block.outputs, cube(3), cube(1), 1, block.dilation}};
  }
  const int64_t inner = spec.groups > 1 ? spec.groups * (block.width / 32) : block.width;
  return {{block.inputs, inner, cube(1), cube(spec.strides_first ? block.stride : 1)},
          {inner, inner, cube(3), cube(spec.strides_first ? 1 : block.stride), spec.groups,
           spec.strides_first ? block.dilation : block.first_dilation},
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

bool keeps_shape(const Block& block) { return block.stride == 1 && block.inputs == block.outputs; }

ConvolutionSpec projection_of(const ResNetSpec& spec, const Block& block) {
  return {block.inputs, block.outputs, Shape(spec.stem.axes, 1), Shape(spec.stem.axes, block.stride)};
}

Layer shortcut(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  if (keeps_shape(block)) return sequence({});
  if (spec.stem.folds_norms) {
    return [folded = folded_convolution(parameters, block.name + ".downsample.0", block.name + ".downsample.1",
                                        projection_of(spec, block), false)](
               const Tensor& input, const StepContext& context) { return folded(input, {}, context); };
  }
  if (!spec.padded_shortcut) {
    return sequence({convolution(parameters, block.name + ".downsample.0", projection_of(spec, block)),
                     batch_norm(parameters, block.name + ".downsample.1", block.outputs)});
  }
  return [block](const Tensor& input, const StepContext&) {
    Tensor kept = input;
    for (int64_t axis = 2; axis < input.dim(); ++axis) kept = kept.slice(axis, 0, std::nullopt, block.stride);
    return at::constant_pad_nd(kept.movedim(1, -1), {0, block.outputs - block.inputs}).movedim(-1, 1);
  };
}

// Each step ends in one pass that also rectifies, and the last adds the shortcut there too.
Layer fused_block(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  std::vector<JoiningLayer> steps;
  for (const ConvolutionSpec& step : convolutions_of(spec, block)) {
    const std::string name = fmt::format("{}.conv{}", block.name, steps.size() + 1);
    const std::string norm = fmt::format("{}.bn{}", block.name, steps.size() + 1);
    if (spec.stem.folds_norms) {
      steps.push_back(folded_convolution(parameters, name, norm, step, true));
      continue;
    }
    const Layer convolve = convolution(parameters, name, step);
    steps.emplace_back([convolve, finish = batch_norm_relu(parameters, norm, step.outputs)](
                           const Tensor& input, const Tensor& residual, const StepContext& context) {
      return finish(convolve(input, context), residual, context);
    });
  }
  return [=, identity = shortcut(parameters, spec, block)](const Tensor& input, const StepContext& context) {
    Tensor map = input;
    for (const JoiningLayer& step : steps)
      map = step(map, &step == &steps.back() ? identity(input, context) : Tensor(), context);
    return context.tap(block.name, map);
  };
}

Layer residual_block(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  if (!spec.pre_activation && !spec.factorised) return fused_block(parameters, spec, block);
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
    const bool is_dilated = spec.dilates_last_stage && stage + 1 == spec.blocks.size();
    std::vector<Layer> blocks;
    for (int64_t index = 0; index < spec.blocks.at(stage); ++index) {
      const Block block{.name = fmt::format("layer{}.{}", stage + 1, index),
                        .inputs = channels,
                        .width = spec.widths.at(stage),
                        .outputs = spec.widths.at(stage) * spec.expansion,
                        .stride = stage > 0 && index == 0 && !is_dilated ? 2 : 1,
                        .first_dilation = is_dilated && index > 0 ? 2 : 1,
                        .dilation = is_dilated ? 2 : 1};
      blocks.push_back(residual_block(parameters, spec, block));
      channels = block.outputs;
    }
    layers.push_back(sequence(std::move(blocks)));
  }
  return {sequence(layers), channels, layers};
}

}  // namespace candor::nn
