#pragma once

#include "engine/recipe.h"

namespace candor {

// Implements `--batch-size auto`. It sets --batch-size, and --accumulate if needed, as explicit values, so that the run
// stores them and the recipe bases its other choices on them. It prepares a trial job for this, and leaves any error
// for the check that follows to report.
void fit_batch_size(const Recipe& recipe, const Request& request);

}  // namespace candor
