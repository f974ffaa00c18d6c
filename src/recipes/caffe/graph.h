#pragma once

#include "engine/recipe.h"

namespace candor::caffe {

// Puts the flags that shape a graph, and only those that were typed now, where describe_graph() finds them.
void note_graph_flags(const Config& config, Json& spec);

// As Recipe has it. Throws Fault.
void describe_graph(const Trained& trained, onnx::Graph& graph);

}  // namespace candor::caffe
