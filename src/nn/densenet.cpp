#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "nn/backbone.h"

namespace candor::nn {
namespace {

constexpr int64_t kGrowth = 32;
constexpr int64_t kInnerWidth = 4 * kGrowth;

// Batch norm, ReLU and a convolution, as NAME.normSUFFIX and NAME.convSUFFIX.
Layer unit(Parameters& parameters, const std::string& name, const std::string& suffix, const ConvolutionSpec& spec) {
  const std::string norm = name + ".norm" + suffix;
  return sequence(
      {batch_norm(parameters, norm, spec.inputs), relu(norm), convolution(parameters, name + ".conv" + suffix, spec)});
}

Layer dense_layer(Parameters& parameters, const std::string& name, int64_t inputs, size_t axes) {
  const Layer grow = sequence({unit(parameters, name, "1", {inputs, kInnerWidth, Shape(axes, 1), Shape(axes, 1)}),
                               unit(parameters, name, "2", {kInnerWidth, kGrowth, Shape(axes, 3), Shape(axes, 1)})});
  return [grow](const Tensor& input, const StepContext& context) { return at::cat({input, grow(input, context)}, 1); };
}

}  // namespace

Backbone densenet(Parameters& parameters, const DenseNetSpec& spec) {
  const size_t axes = spec.stem.axes;
  std::vector<Layer> layers = {stem(parameters, spec.stem, "features.conv1", "features.norm1", false)};
  int64_t channels = spec.stem.outputs;
  for (size_t block = 1; block <= spec.blocks.size(); ++block) {
    for (int64_t index = 1; index <= spec.blocks.at(block - 1); ++index) {
      layers.push_back(
          dense_layer(parameters, fmt::format("features.denseblock{}.denselayer{}", block, index), channels, axes));
      channels += kGrowth;
    }
    layers.emplace_back([name = fmt::format("features.denseblock{}", block)](
                            const Tensor& map, const StepContext& context) { return context.tap(name, map); });
    if (block == spec.blocks.size()) break;
    const std::string transition = fmt::format("features.transition{}", block);
    layers.push_back(unit(parameters, transition, "", {channels, channels / 2, Shape(axes, 1), Shape(axes, 1)}));
    layers.push_back(mean_pool(transition + ".pool", Shape(axes, 2)));
    channels /= 2;
  }
  layers.insert(layers.end(), {batch_norm(parameters, "features.norm5", channels), relu("features.norm5")});
  return {sequence(std::move(layers)), channels};
}

}  // namespace candor::nn
