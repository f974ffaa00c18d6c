#pragma once

#include "engine/recipe.h"

namespace candor {

// Under `--batch-size auto`, sets --batch-size, and --accumulate if need be, as if they had been typed: so the run
// stores them, and the recipe suits its other choices to them. It prepares the job once on its own, and leaves any
// fault for the check that follows to report.
void fit_batch_size(const Recipe& recipe, const Request& request);

}  // namespace candor
