#pragma once

#include <string_view>

#include "media/float_image.h"
#include "media/image.h"

namespace candor::media {

// An EXIF orientation, as the transform from stored to displayed pixels: a transpose, and then flips.
struct Orientation {
  bool transpose = false;
  bool flip_x = false;
  bool flip_y = false;

  // Converts an EXIF or TIFF orientation tag, 1 to 8. Any other value means upright.
  static Orientation of_tag(int tag);
  [[nodiscard]] bool is_upright() const { return !transpose && !flip_x && !flip_y; }
};

// Returns the orientation tag in the EXIF block of a JPEG, PNG or WebP file, or 1 if there is none.
int exif_orientation(std::string_view file);

void turn(const ImageView& picture, Orientation orientation, Image& out);
FloatImage turned(const FloatImage& planes, Orientation orientation);

}  // namespace candor::media
