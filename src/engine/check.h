#pragma once

#include "engine/checkpoint.h"
#include "engine/recipe.h"
#include "engine/verified_kernels.h"

namespace candor {

// A job that passed every check. Only check() makes one, so nothing can be trained unchecked.
class Checked {
 public:
  Job job;
  std::unique_ptr<VerifiedKernels> kernels;

 private:
  Checked(Job checked_job, std::unique_ptr<VerifiedKernels> verified)
      : job(std::move(checked_job)), kernels(std::move(verified)) {}
  friend std::optional<Checked> check(const Recipe& recipe, const Request& request, const CheckpointHeader* resumed);
};

// Prepares the job, audits its samples and rehearses a step. Returns nothing if there is an error among the findings.
// `resumed` is the checkpoint that the run goes on from, or null.
std::optional<Checked> check(const Recipe& recipe, const Request& request, const CheckpointHeader* resumed);

}  // namespace candor
