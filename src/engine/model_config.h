#pragma once

#include <array>
#include <optional>

#include "config/config.h"
#include "diag/finding.h"
#include "engine/foreign_weights.h"

namespace candor {

// What is known of the inputs of a published ResNet for images, beyond its tensors.

// For each of red, green and blue, on the scale of 0 to 255.
struct PixelStatistics {
  std::array<double, 3> mean;
  std::array<double, 3> deviation;
};

// From the config.json beside the weights that `option` names, or else from their first batch norm, if that shows
// unscaled pixels. Nothing if ImageNet's statistics apply. `model` are the tensors under torchvision's names.
// Throws Fault: weights-mismatch, if the config names an architecture whose layers differ from a plain ResNet's.
std::optional<PixelStatistics> published_pixel_statistics(const Config& config, std::string_view option,
                                                          const ForeignWeights& file, const nn::NamedTensors& model,
                                                          Findings& findings);

}  // namespace candor
