#pragma once

#include <string>

#include "media/input_file.h"
#include "media/raster.h"

namespace candor::media {

std::string tiff_version();

// In strips or tiles, interleaved or planar. A file of several pages is refused, unless the others are previews.
Raster read_tiff(const InputFile& file);

}  // namespace candor::media
