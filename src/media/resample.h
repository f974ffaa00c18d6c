#pragma once

#include <cstdint>

#include "media/frames.h"

namespace candor::media {

// A region of a picture, as fractions of its width and height.
struct Region {
  double left = 0;
  double top = 0;
  double width = 1;
  double height = 1;
};

// Scales `region` to width x height as Pillow's bilinear filter does (it widens when shrinking),
// and writes [height, width, channels] to `out`.
void resample(const Picture& picture, const Region& region, int width, int height, bool mirror, uint8_t* out);

}  // namespace candor::media
