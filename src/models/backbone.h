#pragma once

#include "nn/layers.h"

namespace candor::models {

// A network without its head, as a stem and the stages that follow it.
struct Backbone {
  nn::Layer stem;
  std::vector<nn::Layer> stages;
  Shape channels;  // of each stage's output
  Shape strides;   // of each stage's output, in pixels of the input

  // Returns the feature map of each stage.
  [[nodiscard]] nn::Values features(const nn::Value& input, const nn::StepContext& context) const;
  // Returns the stem and the first `count` stages as one layer, which keeps only the last feature map.
  [[nodiscard]] nn::Layer up_to(size_t count) const;
  [[nodiscard]] nn::Layer whole() const { return up_to(stages.size()); }
};

}  // namespace candor::models
