#pragma once

#include "engine/recipe.h"

// What all ranks of a run must have in common. Each function is called by all, and throws Fault: rank-mismatch.
namespace candor {

// Paths and what suits a machine may differ. Before the data is read, so may what is chosen to suit it.
enum class FlagsCompared : std::uint8_t { Typed, All };
void require_same_flags(const Config& config, FlagsCompared compared);

// Its samples, its model and its starting weights.
void require_same_job(const Job& job, const Machine& machine);

void require_same_scoring(const Scoring& scoring, const Model& model);

// Adds to rank 0's findings those that only another rank has.
void pool_findings(Findings& findings);

}  // namespace candor
