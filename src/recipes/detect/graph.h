#pragma once

#include "engine/recipe.h"

namespace candor::detect {

// As Recipe has it.
void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph);

}  // namespace candor::detect
