#pragma once

#include "engine/checkpoint.h"
#include "engine/recipe.h"

// What a checkpoint records about its run, so that a resume can tell what has changed.
namespace candor {

// The options that shape results. Paths are left out: data may move, and the digest of its contents says if it changed.
Json settings_of(const Config& config, const Job& job);
Json environment_of(const Machine& machine);

// An error if the run can't go on as this job, and a warning if it can but not exactly.
void compare_with_checkpoint(const CheckpointHeader& saved, const Job& job, const Request& request);

}  // namespace candor
