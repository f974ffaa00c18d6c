#include "models/resnet.h"

#include <fmt/format.h>

namespace candor::models {
namespace {

using namespace nn;

struct Block {
  std::string name;
  int64_t inputs = 0;
  int64_t width = 0;
  int64_t outputs = 0;
  int64_t stride = 1;
  int64_t first_dilation = 1;  // up to and including the convolution that has, or would have had, the stride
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

Layer shortcut(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  if (block.stride == 1 && block.inputs == block.outputs) return sequence({});
  const ConvolutionSpec change{block.inputs, block.outputs, Shape(spec.stem.axes, 1),
                               Shape(spec.stem.axes, block.stride)};
  const std::string name = block.name + ".downsample.0";
  const std::string norm = block.name + ".downsample.1";
  if (spec.stem.folds_norms) return without_residual(folded_convolution(parameters, name, norm, change, false));
  if (!spec.padded_shortcut)
    return sequence({convolution(parameters, name, change), batch_norm(parameters, norm, block.outputs)});
  return [change](const Value& input, const StepContext&) {
    return pad_channels(subsample(input, change.stride), change.outputs - change.inputs);
  };
}

// The usual block. Each batch norm is fused with its ReLU, and the last one also with the addition of the shortcut.
Layer fused_block(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  std::vector<ResidualLayer> steps;
  for (const ConvolutionSpec& step : convolutions_of(spec, block)) {
    const std::string name = fmt::format("{}.conv{}", block.name, steps.size() + 1);
    const std::string norm = fmt::format("{}.bn{}", block.name, steps.size() + 1);
    steps.push_back(spec.stem.folds_norms ? folded_convolution(parameters, name, norm, step, true)
                                          : convolution_norm_relu(parameters, name, norm, step));
  }
  return [=, identity = shortcut(parameters, spec, block)](const Value& input, const StepContext& context) {
    Value map = input;
    for (const ResidualLayer& step : steps)
      map = step(map, &step == &steps.back() ? identity(input, context) : Value(), context);
    return tap(block.name, map, context);
  };
}

// A pre-activation or (2+1)D block.
Layer unfused_block(Parameters& parameters, const ResNetSpec& spec, const Block& block) {
  const std::vector<ConvolutionSpec> steps = convolutions_of(spec, block);
  std::vector<Layer> layers;
  for (size_t i = 0; i < steps.size(); ++i) {
    const ConvolutionSpec& step = steps[i];
    const std::string name = fmt::format("{}.conv{}", block.name, i + 1);
    const std::string norm = fmt::format("{}.bn{}", block.name, i + 1);
    if (spec.pre_activation) {
      layers.insert(layers.end(),
                    {batch_norm_relu(parameters, norm, step.inputs), convolution(parameters, name, step)});
      continue;
    }
    if (step.size[0] > 1) {
      layers.push_back(factorised_convolution(parameters, name, norm, step));
    } else {
      layers.insert(layers.end(), {convolution(parameters, name, step), batch_norm(parameters, norm, step.outputs)});
    }
    if (i + 1 < steps.size()) layers.push_back(relu(norm));
  }
  const Layer branch = sequence(std::move(layers));
  const Layer identity = shortcut(parameters, spec, block);
  const Layer activation = spec.pre_activation ? sequence({}) : relu(block.name);
  return [=](const Value& input, const StepContext& context) {
    const Value residual = branch(input, context);
    return tap(block.name, activation(add_in_place(residual, identity(input, context)), context), context);
  };
}

}  // namespace

Backbone resnet(Parameters& parameters, const ResNetSpec& spec) {
  Backbone backbone{.stem = stem(parameters, spec.stem, "conv1", "bn1", spec.factorised)};
  const auto make_block = spec.pre_activation || spec.factorised ? unfused_block : fused_block;
  int64_t channels = spec.stem.outputs;
  int64_t stride = spec.stem.stride();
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
      blocks.push_back(make_block(parameters, spec, block));
      channels = block.outputs;
      stride *= block.stride;
    }
    backbone.stages.push_back(sequence(std::move(blocks)));
    backbone.channels.push_back(channels);
    backbone.strides.push_back(stride);
    backbone.prefixes.push_back(fmt::format("layer{}.", stage + 1));
  }
  return backbone;
}

}  // namespace candor::models
