#pragma once

#include "engine/pretrained/foreign_weights.h"
#include "tasks/segment/spec.h"

namespace candor::segment {

// Loaded weights, and what can be inferred from them.
struct Pretrained : PretrainedWeights {
  Spec spec;  // what the tensors can't show is taken from the Torch7 U-Net
};

// Throws Fault: weights-mismatch, and what reading the file throws.
Pretrained read_pretrained(const Config& config, const FileOption& option, Findings& findings);

// Returns the tensors for a model of `spec`. The first layer is adapted to its channels, and the head is left out
// unless `with_head`. Reports what does not fit.
nn::NamedTensors fit_to_model(Pretrained pretrained, const Spec& spec, bool with_head, Findings& findings);

}  // namespace candor::segment
