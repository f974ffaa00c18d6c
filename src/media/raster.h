#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "media/faults.h"
#include "media/planes.h"

namespace candor::media {

enum class Depth : std::uint8_t {
  Bytes,  // 0 to 255; fewer bits are stretched to that
  Words,  // any other whole numbers
  Floats,
};

// A picture with the values that its file holds. Neither gamma nor orientation is applied.
struct Raster {
  Planes planes;
  Depth depth = Depth::Bytes;
  bool has_alpha = false;        // as the last plane
  bool is_lossy = false;         // JPEG, also inside a TIFF
  std::vector<int32_t> palette;  // 0xRRGGBB. If not empty, the first plane holds indices into it
};

// PNG, TIFF or JPEG, as the content says. Throws Fault: sample-missing, sample-unreadable, sample-truncated or
// feature-missing.
Raster read_raster(const Path& file);

// As stamp_of() is for a clip.
std::string stamp_of_raster(const Path& file);

// For decoders: planes of the size that a header states. Throws Fault: sample-unreadable, if it is empty or absurd.
Planes planes_for(const Place& place, int64_t channels, int64_t height, int64_t width);

}  // namespace candor::media
