#pragma once

#include "engine/pretrained/foreign_weights.h"
#include "recipes/chat/flags.h"

namespace candor::chat {

// Its tensors are complete, finite, and of the spec's shapes.
struct Pretrained : PretrainedWeights {
  Spec spec;
};

// Reads a run, an export, or neuralconvo's model.t7. Throws Fault.
Pretrained read_pretrained(const Config& config, const FileOption& option, Findings& findings);

// Copies the explicit flags into `spec`, and leaves its vocabulary alone.
void take_model_flags(const Config& config, Spec& spec);

// Does the same for the spec of trained weights, and reports flags that would change their sizes. `may_grow` says that
// words may be added to the vocabulary.
void fit_flags_to_weights(const Config& config, const Origin& weights, bool may_grow, Spec& spec, Findings& findings);

// Returns the note that says what model the weights hold. `more` is added to its message.
Finding how_weights_are_read(const Origin& weights, const Spec& spec, std::string_view more);

// Extends the weights to a `spec` that has more words at the end of its vocabulary. The new rows are initialised as in
// a new model, with the output bias of the rarest old word.
nn::NamedTensors with_new_words(const Pretrained& pretrained, const Spec& spec, Rng rng);

// PyTorch's LSTM has a second bias, which it adds to the first. This gives an export one of zeros.
void add_second_biases(nn::NamedTensors& weights);

}  // namespace candor::chat
