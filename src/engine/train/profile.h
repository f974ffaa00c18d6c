#pragma once

#include "engine/check/verified_kernels.h"
#include "engine/recipe.h"

namespace candor {

// Profiles steps on a throwaway model. Returns the mean seconds of "layers" (each with "name", "forward" and
// "backward"), "data" and "update". Work between two layers counts towards the later one.
Json profile_steps(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels);

}  // namespace candor
