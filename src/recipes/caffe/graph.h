#pragma once

#include "engine/recipe.h"

namespace candor::caffe {

// As Recipe has it. Throws Fault.
void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph);

}  // namespace candor::caffe
