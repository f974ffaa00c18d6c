#pragma once

#include "engine/recipe.h"

// Checks that the ranks of a run agree. Every rank must call each function. They throw Fault: rank-mismatch.
namespace candor {

// Paths and per-machine options may always differ. Before the data is read, only the explicit flags are compared.
enum class FlagsCompared : std::uint8_t { Explicit, All };
void require_same_flags(const Config& config, FlagsCompared compared);

// Compares the samples, the model and the initial weights.
void require_same_job(const Job& job, const Machine& machine);

void require_same_scoring(const Scoring& scoring, const Model& model);

// Adds to rank 0's findings those that only another rank has.
void pool_findings(Findings& findings);

}  // namespace candor
