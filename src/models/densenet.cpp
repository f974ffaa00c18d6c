#include "models/densenet.h"

#include <fmt/format.h>

namespace candor::models {
namespace {

using namespace nn;

constexpr int64_t kGrowth = 32;
constexpr int64_t kInnerWidth = 4 * kGrowth;

// Batch norm, ReLU and a convolution, as NAME.normSUFFIX and NAME.convSUFFIX.
Layer unit(Parameters& parameters, const std::string& name, const std::string& suffix, const ConvolutionSpec& spec) {
  const std::string norm = name + ".norm" + suffix;
  return sequence(
      {batch_norm_relu(parameters, norm, spec.inputs), convolution(parameters, name + ".conv" + suffix, spec)});
}

Layer dense_layer(Parameters& parameters, const std::string& name, int64_t inputs, size_t axes) {
  const Layer grow = sequence({unit(parameters, name, "1", {inputs, kInnerWidth, Shape(axes, 1), Shape(axes, 1)}),
                               unit(parameters, name, "2", {kInnerWidth, kGrowth, Shape(axes, 3), Shape(axes, 1)})});
  return [grow](const Value& input, const StepContext& context) { return concatenate({input, grow(input, context)}); };
}

}  // namespace

Backbone densenet(Parameters& parameters, const DenseNetSpec& spec) {
  const size_t axes = spec.stem.axes;
  const std::string first = axes == 2 ? "0" : "1";
  Backbone backbone{.stem = stem(parameters, spec.stem, "features.conv" + first, "features.norm" + first)};
  int64_t channels = spec.stem.outputs;
  for (size_t stage = 0; stage < spec.blocks.size(); ++stage) {
    std::vector<Layer> layers;
    if (stage > 0) {
      const std::string transition = fmt::format("features.transition{}", stage);
      layers = {unit(parameters, transition, "", {channels, channels / 2, Shape(axes, 1), Shape(axes, 1)}),
                mean_pool(transition + ".pool", Shape(axes, 2))};
      channels /= 2;
    }
    const std::string block = fmt::format("features.denseblock{}", stage + 1);
    for (int64_t index = 1; index <= spec.blocks.at(stage); ++index) {
      layers.push_back(dense_layer(parameters, fmt::format("{}.denselayer{}", block, index), channels, axes));
      channels += kGrowth;
    }
    layers.emplace_back([block](const Value& map, const StepContext& context) { return tap(block, map, context); });
    if (stage + 1 == spec.blocks.size()) layers.push_back(batch_norm_relu(parameters, "features.norm5", channels));
    backbone.stages.push_back(sequence(std::move(layers)));
    backbone.channels.push_back(channels);
    backbone.strides.push_back(spec.stem.stride() << stage);
    backbone.prefixes.push_back(block + ".");
  }
  return backbone;
}

}  // namespace candor::models
