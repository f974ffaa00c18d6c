#pragma once

#include "weights/onnx/graph.h"

// The messages of onnx.proto that a Graph makes as it grows.
namespace candor::onnx {

std::string node_message(std::string_view op, const std::vector<std::string>& inputs,
                         const std::vector<std::string>& outputs, const Attributes& attributes);

// The graph inside a Scan.
Attribute body_attribute(std::string_view name, const Values& inputs, const std::vector<std::string>& nodes,
                         const Values& outputs);

}  // namespace candor::onnx
