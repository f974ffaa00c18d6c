#pragma once

#include "engine/recipe.h"

namespace candor::chat {

// As Recipe has it.
void describe_graph(const Request& request, const Trained& trained, onnx::Graph& graph);

}  // namespace candor::chat
