#pragma once

#include "engine/recipe.h"
#include "engine/verified_kernels.h"

namespace candor {

// The mean seconds of a step's parts, on a model that is then thrown away: "layers" (each with "name", "forward" and
// "backward"), "data" and "update". Work between two layers counts for the later one.
Json profile_steps(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels);

}  // namespace candor
