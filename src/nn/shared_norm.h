#pragma once

#include "nn/step_context.h"

// Synchronised batch norm, which takes its statistics from the parts of a batch on all ranks.
namespace candor::nn {

struct SharedMoments {
  Tensor mean;
  Tensor variance;
  Tensor unbiased_variance;  // has no gradient
};

// Returns the moments of each channel over the whole batch. The context must have peers.
SharedMoments shared_moments(const std::string& layer, const Tensor& input, const StepContext& context);

// The arguments of a batch norm kernel.
struct NormCall {
  ops::NormParameters parameters;
  bool from_batch = false;
};

// Returns `own` unless the context shares its norms. In that case this updates the running statistics itself, and
// returns a call that normalises by the statistics of the whole batch.
NormCall norm_call(const std::string& layer, const Tensor& input, const NormCall& own, const StepContext& context);

}  // namespace candor::nn
