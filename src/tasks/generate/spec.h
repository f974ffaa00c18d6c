#pragma once

#include "data/dialogues/words.h"
#include "formats/json_fwd.h"

namespace candor::generate {

constexpr int64_t kMostHiddenSize = 65'536;
constexpr int64_t kMostLayers = 64;

struct Architecture {
  int64_t hidden_size = 300;
  int64_t layers = 1;
  bool attention = false;
  double dropout = 0;
};

// Describes a model, apart from its weights. Checkpoints and exports store it.
struct Spec {
  Architecture architecture;
  Tokenizer tokenizer;
  Vocabulary vocabulary;

  // Returns a name such as "LSTM of 2x300 with attention".
  [[nodiscard]] std::string model_name() const;
  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Spec from_json(const Json& json);
};

}  // namespace candor::generate
