#pragma once

#include "engine/recipe.h"

namespace candor {

bool is_onnx(const Path& path);

// Writes the recipe's graph, and returns its "inputs" and "outputs". Throws Fault: export-unsupported or write-failed.
Json export_onnx(const Recipe& recipe, const Request& request, const Trained& trained, const Path& path);

// A line for each of those.
std::string describe_ports(const Json& ports);

}  // namespace candor
