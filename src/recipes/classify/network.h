#pragma once

#include "engine/pretrained/foreign_weights.h"
#include "tasks/classify/spec.h"

namespace candor::classify {

// All that is stored with the weights of an image classifier.
struct Network {
  Json backbone;  // a config from the table of models
  Spec spec{.clip = {.size = 224, .frames = 1}, .is_still = true};

  [[nodiscard]] Json to_json() const;
  // Throws Fault: weights-mismatch.
  static Network from_json(const Json& stored);
  [[nodiscard]] std::unique_ptr<Model> build() const;
};

// With ImageNet's pixel statistics, and no classes yet.
Network network_on(const Json& backbone);

// A run, an export, or a published backbone with or without its head.
struct Weights : PretrainedWeights {
  Network network;
};

// Throws Fault: weights-mismatch, and what reading the file throws.
Weights read_weights(const Config& config, const FileOption& option, Findings& findings);

}  // namespace candor::classify
