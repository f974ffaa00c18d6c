#pragma once

#include "engine/foreign_weights.h"
#include "recipes/segment/spec.h"

namespace candor::segment {

// A file of weights, and what can be told from it.
struct Pretrained {
  Origin origin;
  nn::NamedTensors tensors;
  Spec spec;                  // what the tensors can't tell is as in the Torch7 U-Net
  bool is_described = false;  // candor stored its spec, so all of that is known
  int64_t epochs = 0;
};

// Throws Fault: weights-mismatch, and what reading the file throws.
Pretrained read_pretrained(const Config& config, std::string_view option, Findings& findings);

// The tensors for a model of `spec`. The first layer is adapted to its channels, and the head is left out unless
// `with_head`. Reports what does not fit.
nn::NamedTensors fit_to_model(const Pretrained& pretrained, const Spec& spec, bool with_head, Findings& findings);

}  // namespace candor::segment
