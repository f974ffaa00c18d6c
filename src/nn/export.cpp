#include "nn/export.h"

#include <algorithm>

namespace candor::nn {
namespace {

// Names the graph's next nodes after the layer that has the parameter NAME.weight.
onnx::Graph& graph_at(const onnx::Value& input, const Parameter& weight) {
  input.graph->layer = weight.name.substr(0, weight.name.rfind('.'));
  return *input.graph;
}

}  // namespace

const Parameter& parameter_named(const Parameters& parameters, std::string_view name) {
  const auto found = std::ranges::find(parameters.all(), name, &Parameter::name);
  TORCH_CHECK(found != parameters.all().end(), "the model has no parameter ", name);
  return *found;
}

onnx::Value initializer(onnx::Graph& graph, const Parameter& parameter) {
  return initializer(graph, parameter.name, parameter.value);
}

onnx::Value initializer(onnx::Graph& graph, std::string name, const Tensor& tensor) {
  const auto dense = std::make_shared<Tensor>(tensor.detach().to(at::kCPU, at::kFloat).contiguous());
  return graph.weight({.name = std::move(name),
                       .element = onnx::Element::Float32,
                       .shape = dense->sizes().vec(),
                       .bytes = {static_cast<const char*>(dense->const_data_ptr()), dense->nbytes()},
                       .owner = dense});
}

onnx::Value export_convolution(const onnx::Value& input, const Parameter& weight, const Parameter* bias,
                               const Shape& stride, int64_t groups, int64_t dilation) {
  onnx::Graph& graph = graph_at(input, weight);
  onnx::Values inputs = {input, initializer(graph, weight)};
  if (bias != nullptr) inputs.push_back(initializer(graph, *bias));
  const Shape size(weight.shape.begin() + 2, weight.shape.end());
  Shape pads;
  for (size_t i = 0; i < 2 * size.size(); ++i) pads.push_back(size[i % size.size()] / 2 * dilation);
  return onnx::op("Conv", inputs,
                  {{"kernel_shape", size},
                   {"strides", stride.empty() ? Shape(size.size(), 1) : stride},
                   {"pads", pads},
                   {"dilations", Shape(size.size(), dilation)},
                   {"group", groups}});
}

onnx::Value export_linear(const onnx::Value& input, const Parameter& weight, const Parameter& bias) {
  onnx::Graph& graph = graph_at(input, weight);
  const onnx::Value transposed = initializer(graph, weight.name + ".T", weight.value.t());
  const onnx::Value shift = initializer(graph, bias);
  return onnx::op("MatMul", {input, transposed}) + shift;
}

}  // namespace candor::nn
