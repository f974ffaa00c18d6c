#pragma once

#include "engine/pretrained/foreign_weights.h"
#include "tasks/segment/spec.h"

namespace candor::segment {

// Loaded weights, and what can be inferred from them.
struct Pretrained {
  Origin origin;
  nn::NamedTensors tensors;
  Spec spec;                  // what the tensors can't show is taken from the Torch7 U-Net
  bool is_described = false;  // the file holds candor's spec, so nothing is inferred
  int64_t epochs = 0;
};

// Throws Fault: weights-mismatch, and what reading the file throws.
Pretrained read_pretrained(const Config& config, const FileOption& option, Findings& findings);

// Returns the tensors for a model of `spec`. The first layer is adapted to its channels, and the head is left out
// unless `with_head`. Reports what does not fit.
nn::NamedTensors fit_to_model(const Pretrained& pretrained, const Spec& spec, bool with_head, Findings& findings);

}  // namespace candor::segment
