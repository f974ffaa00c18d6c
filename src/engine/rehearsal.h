#pragma once

#include "engine/memory_plan.h"
#include "engine/recipe.h"
#include "engine/verified_kernels.h"

namespace candor {

// Takes the trainer's own step on a model that is then thrown away: first on two and four samples, to learn whether
// the real batch fits, and then on the real one. That verifies the kernels, and gives the result its "shapes",
// "parameters", "memory" and "time", from `first_step` on. Throws Fault with whatever would stop the run.
void rehearse(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels,
              int64_t first_step);

// The first part of that alone, also for a job with a regimen. Throws whatever those small steps do.
MemoryPlan probe_memory(const Recipe& recipe, const Job& job, const Request& request, VerifiedKernels& kernels);

}  // namespace candor
