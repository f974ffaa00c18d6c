#include "engine/onnx_layers.h"

#include <fmt/format.h>

#include "engine/tensor_file.h"

namespace candor {
namespace {

onnx::Value rectified(const onnx::Value& map) { return onnx::op("Relu", {map}); }

onnx::Value halved(std::string_view pooling, const onnx::Value& map, size_t axes) {
  return onnx::op(pooling, {map}, {{"kernel_shape", Shape(axes, 2)}, {"strides", Shape(axes, 2)}});
}

}  // namespace

onnx::Value OnnxLayers::parameter(const std::string& name) const {
  TORCH_CHECK(has(name), "the model has no parameter ", name);
  return graph_.weight(stored_form({name, nn::find_tensor(weights_, name)}));
}

onnx::Value OnnxLayers::convolution(const std::string& name, const Value& input, const Shape& stride, int64_t groups,
                                    int64_t dilation) const {
  graph_.layer = name;
  onnx::Values inputs = {input, parameter(name + ".weight")};
  if (has(name + ".bias")) inputs.push_back(parameter(name + ".bias"));
  const Shape size = nn::find_tensor(weights_, name + ".weight").sizes().slice(2).vec();
  Shape pads;
  for (size_t i = 0; i < 2 * size.size(); ++i) pads.push_back(size[i % size.size()] / 2 * dilation);
  return op("Conv", inputs,
            {{"kernel_shape", size},
             {"strides", stride.empty() ? Shape(size.size(), 1) : stride},
             {"pads", pads},
             {"dilations", Shape(size.size(), dilation)},
             {"group", groups}});
}

onnx::Value OnnxLayers::batch_norm(const std::string& name, const Value& input) const {
  graph_.layer = name;
  onnx::Values inputs = {input};
  for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"})
    inputs.push_back(parameter(name + part));
  return op("BatchNormalization", inputs, {{"epsilon", ops::kNormEpsilon}});
}

onnx::Value OnnxLayers::linear(const std::string& name, const Value& input) const {
  graph_.layer = name;
  const Value weight =
      graph_.weight(stored_form({name + ".weight.T", nn::find_tensor(weights_, name + ".weight").t()}));
  const Value bias = parameter(name + ".bias");
  return onnx::op("MatMul", {input, weight}) + bias;
}

onnx::Value OnnxLayers::normalised(const std::string& name, const std::string& norm, const nn::ConvolutionSpec& spec,
                                   const Value& input) const {
  const Shape& stride = spec.stride;
  if (!has(name + "_s.weight")) return batch_norm(norm, convolution(name, input, stride, spec.groups, spec.dilation));
  const Value in_space = batch_norm(norm + "_s", convolution(name + "_s", input, {1, stride[1], stride[2]}));
  return batch_norm(norm + "_t", convolution(name + "_t", rectified(in_space), {stride[0], 1, 1}));
}

onnx::Value OnnxLayers::stem(const nn::StemSpec& spec, const std::string& name, const std::string& norm,
                             const Value& input) const {
  Value map = rectified(normalised(name, norm, nn::first_convolution(spec), input));
  if (!spec.max_pool) return map;
  Shape pads(spec.axes, spec.rounds_up ? 0 : 1);
  pads.resize(2 * spec.axes, 1);
  return onnx::op("MaxPool", {map},
                  {{"kernel_shape", Shape(spec.axes, 3)}, {"strides", Shape(spec.axes, 2)}, {"pads", pads}});
}

onnx::Value OnnxLayers::residual(const nn::ResNetSpec& spec, const nn::ResidualBlock& block, const Value& input) const {
  Value map = input;
  for (size_t number = 1; const nn::ConvolutionSpec& step : block.convolutions) {
    const std::string name = fmt::format("{}.conv{}", block.name, number);
    const std::string norm = fmt::format("{}.bn{}", block.name, number);
    map = spec.pre_activation
              ? convolution(name, rectified(batch_norm(norm, map)), step.stride, step.groups, step.dilation)
              : normalised(name, norm, step, number > 1 ? rectified(map) : map);
    ++number;
  }
  const nn::ConvolutionSpec& change = block.projection;
  Value shortcut = input;
  if (!block.keeps_shape() && spec.padded_shortcut) {
    for (int64_t axis = 2; const int64_t step : change.stride)
      shortcut = slice(shortcut, axis++, 0, onnx::kToEnd, step);
    shortcut = pad(shortcut, 1, {0}, {change.outputs - change.inputs});
  } else if (!block.keeps_shape()) {
    shortcut = normalised(block.name + ".downsample.0", block.name + ".downsample.1", change, input);
  }
  graph_.layer = block.name;
  return spec.pre_activation ? map + shortcut : rectified(map + shortcut);
}

onnx::Values OnnxLayers::resnet(const nn::ResNetSpec& spec, const Value& input) const {
  Value map = stem(spec.stem, "conv1", "bn1", input);
  onnx::Values maps;
  for (const std::vector<nn::ResidualBlock>& stage : nn::stages_of(spec)) {
    for (const nn::ResidualBlock& block : stage) map = residual(spec, block, map);
    maps.push_back(map);
  }
  return maps;
}

onnx::Value OnnxLayers::densenet(const nn::DenseNetSpec& spec, const Value& input) const {
  const auto unit = [&](const std::string& name, const char* suffix, const Value& map) {
    return convolution(name + ".conv" + suffix, rectified(batch_norm(name + ".norm" + suffix, map)));
  };
  Value map = stem(spec.stem, "features.conv1", "features.norm1", input);
  for (size_t block = 1; block <= spec.blocks.size(); ++block) {
    for (int64_t index = 1; index <= spec.blocks.at(block - 1); ++index) {
      const std::string name = fmt::format("features.denseblock{}.denselayer{}", block, index);
      map = onnx::concat({map, unit(name, "2", unit(name, "1", map))}, 1);
    }
    if (block < spec.blocks.size())
      map = halved("AveragePool", unit(fmt::format("features.transition{}", block), "", map), spec.stem.axes);
  }
  return rectified(batch_norm("features.norm5", map));
}

onnx::Value OnnxLayers::unet(const Value& input) const {
  const auto block = [&](const std::string& name, Value map) {
    for (const char* index : {"1", "2"})
      map = rectified(batch_norm(name + ".bn" + index, convolution(name + ".conv" + index, map)));
    return map;
  };
  constexpr int kHalvings = 4;
  constexpr int kMultiple = 1 << kHalvings;
  const Value sides = shape_of(input, 2);
  Value map = pad_to(input, 2, 2, (sides + (kMultiple - 1)) / kMultiple * kMultiple);
  onnx::Values skipped;
  for (int level = 1; level <= kHalvings; ++level)
    map = halved("MaxPool", skipped.emplace_back(block(fmt::format("down{}", level), map)), 2);
  map = block("bottom", map);
  for (int level = kHalvings; level >= 1; --level) {
    const std::string name = fmt::format("up{}", level);
    graph_.layer = name + ".upconv";
    map = onnx::op("ConvTranspose", {map, parameter(name + ".upconv.weight"), parameter(name + ".upconv.bias")},
                   {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}});
    map = block(name, onnx::concat({skipped[level - 1], rectified(map)}, 1));
  }
  return corner(convolution("head", map), 2, 2, sides);
}

}  // namespace candor
