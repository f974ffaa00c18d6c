#pragma once

#include <string_view>

#include "media/image.h"
#include "media/planes.h"

namespace candor::media {

// How stored pixels are turned for display: transposed first, then flipped.
struct Orientation {
  bool transpose = false;
  bool flip_x = false;
  bool flip_y = false;

  // From the number that EXIF and TIFF give it, 1 to 8. Any other is upright.
  static Orientation of_tag(int tag);
  [[nodiscard]] bool is_upright() const { return !transpose && !flip_x && !flip_y; }
};

// The orientation tag in the EXIF block of a JPEG, PNG or WebP file; 1 if there is none.
int exif_orientation(std::string_view file);

void turn(const Picture& picture, Orientation orientation, Image& out);
Planes turned(const Planes& planes, Orientation orientation);

}  // namespace candor::media
