#pragma once

#include <string>
#include <string_view>

#include "media/faults.h"
#include "media/image.h"

namespace candor::media {

std::string jpeg_version();

// Decodes to 1 (grey) or 3 (RGB) channels. EXIF orientation is not applied.
void decode_jpeg(std::string_view bytes, const Place& place, int channels, Image& out);

// By its header. False if that cannot be read.
bool is_grey_jpeg(std::string_view bytes);

}  // namespace candor::media
