#pragma once

#include "nn/step_context.h"

// Batch norm over a batch that several processes hold parts of.
namespace candor::nn {

struct SharedMoments {
  Tensor mean;
  Tensor variance;
  Tensor unbiased_variance;  // has no gradient
};

// Of each channel, over the whole batch. The context must have peers.
SharedMoments shared_moments(const std::string& layer, const Tensor& input, const StepContext& context);

// What to give a norm's kernel.
struct NormCall {
  ops::NormParameters parameters;
  bool from_batch = false;
};

// If the context shares its norms, this updates the running statistics itself, and the call has the whole batch's.
NormCall norm_call(const std::string& layer, const Tensor& input, const NormCall& own, const StepContext& context);

}  // namespace candor::nn
