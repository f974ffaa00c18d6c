#include <ATen/ops/constant_pad_nd.h>
#include <fmt/format.h>

#include "nn/backbone.h"
#include "nn/resnet_plan.h"

namespace candor::nn {
namespace {

Layer branch(Parameters& parameters, const ResNetSpec& spec, const ResidualBlock& block) {
  const std::vector<ConvolutionSpec>& convolutions = block.convolutions;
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

Layer shortcut(Parameters& parameters, const ResNetSpec& spec, const ResidualBlock& block) {
  if (block.keeps_shape()) return sequence({});
  if (spec.stem.folds_norms) {
    return [folded = folded_convolution(parameters, block.name + ".downsample.0", block.name + ".downsample.1",
                                        block.projection, false)](const Tensor& input, const StepContext& context) {
      return folded(input, {}, context);
    };
  }
  if (!spec.padded_shortcut) {
    return sequence({convolution(parameters, block.name + ".downsample.0", block.projection),
                     batch_norm(parameters, block.name + ".downsample.1", block.projection.outputs)});
  }
  return [change = block.projection](const Tensor& input, const StepContext&) {
    Tensor kept = input;
    for (int64_t axis = 2; axis < input.dim(); ++axis) kept = kept.slice(axis, 0, std::nullopt, change.stride[0]);
    return at::constant_pad_nd(kept.movedim(1, -1), {0, change.outputs - change.inputs}).movedim(-1, 1);
  };
}

// Each step ends in one pass that also rectifies, and the last adds the shortcut there too.
Layer fused_block(Parameters& parameters, const ResNetSpec& spec, const ResidualBlock& block) {
  std::vector<JoiningLayer> steps;
  for (const ConvolutionSpec& step : block.convolutions) {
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

Layer residual_block(Parameters& parameters, const ResNetSpec& spec, const ResidualBlock& block) {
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
  for (const std::vector<ResidualBlock>& stage : stages_of(spec)) {
    std::vector<Layer> blocks;
    for (const ResidualBlock& block : stage) {
      blocks.push_back(residual_block(parameters, spec, block));
      channels = block.projection.outputs;
    }
    layers.push_back(sequence(std::move(blocks)));
  }
  return {sequence(layers), channels, layers};
}

}  // namespace candor::nn
