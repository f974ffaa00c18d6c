#pragma once

#include <string_view>

#include "media/faults.h"
#include "media/image.h"

// Single pictures of 8 bits, in RGB order, as a viewer shows them: upright, laid over a backdrop where they are
// transparent, and with deeper values scaled by the bits that they fill.
namespace candor::media {

struct Photo {
  Image image;
  bool was_turned = false;     // its EXIF orientation swapped the width and the height
  bool was_corrected = false;  // its alpha, its depth or an orientation tag outside a JPEG changed its pixels
  int bands_left_out = 0;      // those after the third, or after the first of two
};

// In 1 or 3 channels. Throws Fault, as read_raster() does.
Photo read_photo(const Path& file, int channels);
Photo decode_photo(std::string_view bytes, const Place& place, int channels);
// Whether a JPEG or PNG has no colour channels, by its header.
bool is_grey_photo(std::string_view bytes);

// By OpenCV's INTER_LINEAR, which does not widen when it shrinks.
Image resized_linearly(const Picture& picture, int width, int height);

}  // namespace candor::media
