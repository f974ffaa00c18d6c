#pragma once

#include "engine/recipe.h"

namespace candor {

// Every export holds the recipe's name and the model's spec, as JSON under this key.
constexpr const char* kDescriptionKey = "candor";
constexpr int64_t kExportFormat = 1;

// Throws Fault: usage, unless the extension names a format that one of the two functions below writes.
void require_export_format(const Recipe& recipe, const Path& path);

// Writes weights for other tools, in the format that the extension names. Throws Fault: write-failed.
void export_weights(const Recipe& recipe, const Trained& trained, const Path& path);

// Writes the model as ONNX, and returns its "inputs" and "outputs". Throws Fault: export-unsupported or write-failed.
Json export_onnx(const Recipe& recipe, const Request& request, const Trained& trained, const Path& path);

}  // namespace candor
