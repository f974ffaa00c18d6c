#pragma once

#include <array>
#include <optional>

#include "media/raw_image.h"

namespace candor::media {

// Intensity ranges for images of more than 8 bits, which have no fixed black and white levels.

// Statistics of an image's finite pixels, without those that have the no-data value.
struct Levels {
  float least = 0;
  float most = 0;
  // The 0.5th and 99.5th percentiles, which ignore hot pixels. If they are equal, `least` and `most` are used.
  float low = 0;
  float high = 0;
  float typical = 0;             // the median absolute value of the non-zero pixels, which tracks the sensor's gain
  std::optional<float> no_data;  // set only if some pixels have that value
};

// If no no-data value is `declared`, a sentinel such as -9999 is used as one when it lies far from all other values.
Levels levels_of(const FloatImage& image, std::optional<float> declared);

// The two input values that are mapped to 0 and 1.
using Range = std::array<float, 2>;

// Picks a range for values from `least` to `most`. Integers get the bit depth that they use, such as 12 of 16 bits.
// Floats near [0, 1] get that range. Any other values get their own range, extended to include 0.
Range range_around(float least, float most, Depth depth);

// Returns `least` and `most`, but uses the percentile `low` or `high` in place of one that lies far beyond it.
Range without_outliers(const Levels& levels);

}  // namespace candor::media
