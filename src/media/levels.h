#pragma once

#include <array>
#include <optional>

#include "media/raster.h"

namespace candor::media {

// The intensities of an image of more than 8 bits, which have no fixed black and white.

// Of its finite pixels that hold data.
struct Levels {
  float least = 0;
  float most = 0;
  // With half a percent cut off each end, so that a hot pixel does not count. The two above, if these would be equal.
  float low = 0;
  float high = 0;
  float typical = 0;  // the median size of the values that are not 0, which follows the gain more than the content
  std::optional<float> no_data;  // if some pixels have that value
};

// Unless a no-data value is `declared`, one such as -9999 is taken for it where it lies far from all the others.
Levels levels_of(const Planes& image, std::optional<float> declared);

// The values that become 0 and 1.
using Range = std::array<float, 2>;

// For values from `least` to `most`: the bits that whole numbers fill, such as 12 of 16; 0 to 1 for floats that are
// near that; and else the values' own range, with 0 in it.
Range range_around(float least, float most, Depth depth);

// `least` and `most`, each replaced by `low` or `high` if it lies far beyond them.
Range without_outliers(const Levels& levels);

}  // namespace candor::media
