#pragma once

#include "nn/resnet_plan.h"
#include "weights/onnx/operators.h"

namespace candor {

// The layers and nets of `nn` in an ONNX graph, as they are applied. Each finds its parameters by its name.
class OnnxLayers {
 public:
  using Value = onnx::Value;

  // Both must outlive it.
  OnnxLayers(const nn::NamedTensors& weights, onnx::Graph& graph) : weights_(weights), graph_(graph) {}

  [[nodiscard]] Value parameter(const std::string& name) const;

  // Padded by half its size, and with a bias if there is one.
  [[nodiscard]] Value convolution(const std::string& name, const Value& input, const Shape& stride = {},
                                  int64_t groups = 1, int64_t dilation = 1) const;
  [[nodiscard]] Value batch_norm(const std::string& name, const Value& input) const;
  // On the last axis.
  [[nodiscard]] Value linear(const std::string& name, const Value& input) const;

  // The map after each stage.
  [[nodiscard]] onnx::Values resnet(const nn::ResNetSpec& spec, const Value& input) const;
  [[nodiscard]] Value densenet(const nn::DenseNetSpec& spec, const Value& input) const;
  [[nodiscard]] Value unet(const Value& input) const;

 private:
  [[nodiscard]] bool has(const std::string& name) const { return nn::find_tensor(weights_, name).defined(); }
  // A convolution and its batch norm, or the two of each that (2+1)D makes of them.
  [[nodiscard]] Value normalised(const std::string& name, const std::string& norm, const nn::ConvolutionSpec& spec,
                                 const Value& input) const;
  [[nodiscard]] Value stem(const nn::StemSpec& spec, const std::string& name, const std::string& norm,
                           const Value& input) const;
  [[nodiscard]] Value residual(const nn::ResNetSpec& spec, const nn::ResidualBlock& block, const Value& input) const;

  const nn::NamedTensors& weights_;
  onnx::Graph& graph_;
};

}  // namespace candor
