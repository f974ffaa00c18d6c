#pragma once

#include <optional>

#include "recipes/video/defaults.h"
#include "recipes/video/spec.h"

namespace candor::video {

// The old flags that decide the scale.
struct PixelFlags {
  Generation generation = Generation::Of2020;
  std::string statistics;  // empty for the generation's own
  bool subtract_mean = true;
  std::optional<bool> divide_by_deviation;
  std::optional<double> range;  // of a pixel, before that
};

PixelScale pixel_scale(const PixelFlags& flags);

// What `config` says, where a flag of one generation overrules `generation`. Nothing if it types no such flag.
std::optional<PixelFlags> typed_pixel_flags(const Config& config, Generation generation);

// About how widely natural pictures spread once scaled: 1 for 2020's default, and 70 for 2018's.
double spread_of(const PixelScale& scale);

}  // namespace candor::video
