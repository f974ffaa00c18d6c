#pragma once

#include "formats/json_fwd.h"
#include "recipes/chat/vocabulary.h"

namespace candor::chat {

constexpr int64_t kMostHiddenSize = 65'536;
constexpr int64_t kMostLayers = 64;
constexpr int64_t kMostLength = 4096;

struct Architecture {
  int64_t hidden_size = 300;
  int64_t layers = 1;
  bool attention = false;
  double dropout = 0;
};

// How text becomes tokens.
struct Reading {
  int64_t max_length = 25;
  bool as_neuralconvo = false;  // by its rules, and of the first sentence only

  struct Utterance {
    Words kept;
    int64_t cut = 0;  // tokens
  };
  [[nodiscard]] Utterance read(std::string_view text) const;
  // neuralconvo counts a reply's two markers.
  [[nodiscard]] int64_t reply_length() const { return as_neuralconvo && max_length > 2 ? max_length - 2 : max_length; }
};

// All that describes a model, beside its weights.
struct Spec {
  Architecture architecture;
  Reading reading;
  Vocabulary vocabulary;

  // "LSTM of 2x300 with attention".
  [[nodiscard]] std::string model_name() const;
  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

}  // namespace candor::chat
