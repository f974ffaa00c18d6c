#pragma once

#include "engine/recipe.h"

namespace candor {

// Writes weights for other tools, in the format that the extension names, with the model's spec beside them.
// Throws Fault: usage or write-failed.
void export_weights(const Recipe& recipe, const Trained& trained, const Path& path);

// Throws Fault: usage.
void require_export_format(const Recipe& recipe, const Path& path);

}  // namespace candor
