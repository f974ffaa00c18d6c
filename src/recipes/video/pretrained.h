#pragma once

#include <optional>

#include "config/config.h"
#include "nn/parameters.h"
#include "recipes/video/defaults.h"
#include "recipes/video/spec.h"

namespace candor::video {

// A file of weights, and what can be told from it.
struct Pretrained {
  Origin origin;
  nn::NamedTensors tensors;   // under this model's names
  Spec spec;                  // what the tensors can't tell is at its default
  bool is_described = false;  // candor stored its spec, so all of that is known
  bool is_2d = false;
  Generation generation = Generation::None;  // of the pixels that it was trained on
  std::optional<double> input_spread;        // as its first batch norm remembers; see spread_of()

  // From a checkpoint of the old tool.
  int64_t epochs_done = 0;
  Tensors momenta;  // in the order of the parameters that it trained
};

// Throws Fault: weights-mismatch, and what reading the file throws.
Pretrained read_pretrained(const Config& config, std::string_view option, Findings& findings);

// The tensors for a model of `spec`: inflated if they are 2-D, and without the head unless `with_head`.
// Reports those that are missing, of another shape or not finite, and those left over.
nn::NamedTensors fit_to_model(const Pretrained& pretrained, const Spec& spec, bool with_head, Findings& findings);

}  // namespace candor::video
