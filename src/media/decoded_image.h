#pragma once

#include <string_view>

#include "media/faults.h"
#include "media/image.h"

// Decodes images to 8-bit RGB or grey, as an image viewer shows them: the EXIF orientation is applied, transparency is
// blended over a background, and deeper values are scaled by the number of bits that they use.
namespace candor::media {

struct DecodedImage {
  Image image;
  bool was_turned = false;     // its EXIF orientation swapped the width and the height
  bool was_corrected = false;  // alpha, bit depth, or an orientation tag in a file other than JPEG changed its pixels
  int bands_left_out = 0;      // the number of channels dropped: those after the third, or the second of two
};

// `channels` is 1 or 3. These throw Fault, as read_raw_image() does.
DecodedImage read_image_file(const Path& file, int channels);
DecodedImage decode_image_file(std::string_view bytes, const Place& place, int channels);

// Resizes as OpenCV's INTER_LINEAR does: bilinear, with no antialiasing.
Image resized_linearly(const ImageView& picture, int width, int height);

}  // namespace candor::media
