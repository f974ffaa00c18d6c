#pragma once

#include "engine/recipe.h"
#include "engine/schedule.h"

// The steps that a job takes, whether it passes over its samples or follows a Regimen.
namespace candor {

Schedule schedule_of(const Job& job, const Config& config);
int64_t first_step_of(const Job& job, const Schedule& schedule);
// This rank's parts of batches like those of an epoch: all of them or, of a stream, the first `most`.
BatchPlan sample_plan(const Job& job, const Config& config, int64_t most);

}  // namespace candor
