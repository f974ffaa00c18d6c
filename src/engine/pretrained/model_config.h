#pragma once

#include <array>
#include <optional>

#include "config/config.h"
#include "diag/finding.h"
#include "engine/pretrained/foreign_weights.h"

namespace candor {

// The input normalisation of a published image ResNet.

// ImageNet's mean and standard deviation of red, green and blue, on the scale of 0 to 1.
constexpr std::array<double, 3> kImageNetMean = {0.485, 0.456, 0.406};
constexpr std::array<double, 3> kImageNetDeviation = {0.229, 0.224, 0.225};

// The mean and standard deviation of red, green and blue, on the scale of 0 to 255.
struct PixelStatistics {
  std::array<double, 3> mean;
  std::array<double, 3> deviation;
};

// Reads the statistics from the config.json beside the weights that `option` names. Failing that, the first batch norm
// may show that the net takes unscaled pixels. Returns nullopt if ImageNet's statistics apply. `model` holds the
// tensors under torchvision's names. Throws Fault: weights-mismatch, if the config's architecture is not a plain
// ResNet.
std::optional<PixelStatistics> published_pixel_statistics(const Config& config, const FileOption& option,
                                                          const ForeignWeights& file, const nn::NamedTensors& model,
                                                          Findings& findings);

}  // namespace candor
