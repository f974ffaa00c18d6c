#pragma once

#include <string>
#include <string_view>

#include "media/image.h"
#include "media/raster.h"

namespace candor::media {

std::string png_version();

Raster read_png(std::string_view bytes, const Place& place);

// The short way to 1 (grey) or 3 (RGB) channels of 8 bits. It returns false for a file of 16 bits, or whose alpha
// varies.
bool decode_plain_png(std::string_view bytes, const Place& place, int channels, Image& out);

// Of one plane (grey, or indices into a palette of up to 256) or three, in 8 bits or, for Depth::Words, 16. Values must
// be in range, and are rounded. Throws Fault: feature-missing or write-failed.
void write_png(const Path& path, const Raster& raster);

}  // namespace candor::media
