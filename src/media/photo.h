#pragma once

#include <string_view>

#include "media/faults.h"
#include "media/image.h"

// Single pictures of 8 bits, as OpenCV gives them to the tools that candor replaces, but in RGB order.
namespace candor::media {

struct Photo {
  Image image;
  bool was_turned = false;  // its EXIF orientation swapped the width and the height
};

// A JPEG or PNG in 1 or 3 channels, the right way up. Throws Fault, as read_raster() does.
Photo read_photo(const Path& file, int channels);
Photo decode_photo(std::string_view bytes, const Place& place, int channels);
// Whether its header says so.
bool is_grey_photo(std::string_view bytes);

// By OpenCV's INTER_LINEAR, which does not widen when it shrinks.
Image resized_linearly(const Picture& picture, int width, int height);

}  // namespace candor::media
