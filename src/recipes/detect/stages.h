#pragma once

#include "engine/recipe.h"

namespace candor::detect {

// The five runs of --alternate. The last run keeps the backbone and the head of the one before, so it is a whole
// detector.
std::vector<Stage> alternating_stages(const Config& config, const Path& run);

}  // namespace candor::detect
