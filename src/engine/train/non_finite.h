#pragma once

#include "engine/train/train_step.h"

namespace candor {

// Runs one batch forward and backward again, from the state before the step.
using Replay = std::function<void(const Batch& batch, const Observer& observer)>;

// Finds the layer that first produced a NaN or an Inf in a step, and the samples that were affected.
Finding trace_non_finite(const Dataset& dataset, const nn::Parameters& parameters, std::span<const Batch> batches,
                         double rate, const Replay& replay);

}  // namespace candor
