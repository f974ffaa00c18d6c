#pragma once

#include <cstdint>

#include "media/frames.h"

namespace candor::media {

// A crop of an image, as fractions of its width and height.
struct Region {
  double left = 0;
  double top = 0;
  double width = 1;
  double height = 1;
};

// Crops `region` and resizes it to width x height, as Pillow's antialiased bilinear filter does.
// Writes [height, width, channels] to `out`.
void resample(const ImageView& picture, const Region& region, int width, int height, bool mirror, uint8_t* out);

}  // namespace candor::media
