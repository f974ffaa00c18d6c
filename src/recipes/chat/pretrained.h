#pragma once

#include "engine/recipe.h"
#include "recipes/chat/spec.h"

namespace candor::chat {

struct Pretrained {
  Origin origin;
  Spec spec;
  nn::NamedTensors weights;  // whole, finite, and of the spec's shapes
  int64_t epochs = 0;
};

// From a run, an export, or neuralconvo's model.t7. Throws Fault.
Pretrained read_pretrained(const Config& config, std::string_view option, Findings& findings);

// The note that says what model they hold, and `more` about it.
Finding how_weights_are_read(const Origin& weights, const Spec& spec, std::string_view more);

// For a `spec` whose vocabulary has grown at its end. The new words start as in a new model, and as rare ones.
nn::NamedTensors with_new_words(const Pretrained& pretrained, const Spec& spec, Rng rng);

// PyTorch's LSTM has a second bias, which is added to the first.
void add_second_biases(nn::NamedTensors& weights);

}  // namespace candor::chat
