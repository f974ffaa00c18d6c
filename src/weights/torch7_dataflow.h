#pragma once

#include <vector>

#include "weights/torch7_value.h"

namespace candor::weights::torch7 {

struct Step {
  const Value* module = nullptr;  // null for the net's input
  std::vector<size_t> inputs;     // earlier steps, in the order in which the module gets them
};

// What a net with one input and one output computes. Sequentials and graphs are dissolved into their layers, and
// layers without effect are left out.
struct Dataflow {
  static constexpr size_t kInput = 0;
  std::vector<Step> steps{Step{}};
  size_t output = kInput;
};

// Throws OtherNet, also for a net of many hundred modules.
Dataflow dataflow_of(const Value& net);

}  // namespace candor::weights::torch7
