#pragma once

#include "nn/parameters.h"
#include "weights/onnx/operators.h"

// Parameters in an ONNX graph, for primitive layers and for graphs that are written by hand. They must have their
// values. To export a whole Layer, call it on an onnx::Value.
namespace candor::nn {

// The parameter must exist.
const Parameter& parameter_named(const Parameters& parameters, std::string_view name);

// These add an fp32 initializer to the graph.
onnx::Value initializer(onnx::Graph& graph, const Parameter& parameter);
onnx::Value initializer(onnx::Graph& graph, std::string name, const Tensor& tensor);

// A convolution that is padded by half its size. The bias may be null, and an empty stride means 1.
onnx::Value export_convolution(const onnx::Value& input, const Parameter& weight, const Parameter* bias,
                               const Shape& stride = {}, int64_t groups = 1, int64_t dilation = 1);
// A linear layer on the last axis.
onnx::Value export_linear(const onnx::Value& input, const Parameter& weight, const Parameter& bias);

}  // namespace candor::nn
