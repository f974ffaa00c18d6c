#pragma once

#include <optional>

#include "recipes/video/defaults.h"
#include "recipes/video/model.h"

namespace candor::video {

// The old flags that decide the pixel normalisation.
struct PixelFlags {
  Generation generation = Generation::Of2020;
  std::string statistics;  // the dataset whose statistics apply; empty for the generation's default
  bool subtract_mean = true;
  std::optional<bool> divide_by_deviation;
  std::optional<double> range;  // a pixel's maximum before normalisation
};

PixelScale pixel_scale(const PixelFlags& flags);

// Reads the explicit pixel flags, or returns nullopt if there are none. A flag of one generation overrides
// `generation`.
std::optional<PixelFlags> explicit_pixel_flags(const Config& config, Generation generation);

// The rough standard deviation of natural images after this scaling: 1 for 2020's default, and 70 for 2018's.
double spread_of(const PixelScale& scale);

// Describes the normalisation of the first channel, as in "(0 to 255, less 114.8) / 1".
std::string pixels_text(const PixelScale& pixels);

}  // namespace candor::video
