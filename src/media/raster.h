#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "media/faults.h"
#include "media/planes.h"

namespace candor::media {

constexpr const char* kImageFormats = "JPEG, PNG, TIFF, BMP, WebP or PGM";

enum class Depth : std::uint8_t {
  Bytes,  // 0 to 255; fewer bits are stretched to that
  Words,  // any other whole numbers
  Floats,
};

// A picture with the values that its file holds, the right way up. Gamma is not applied.
struct Raster {
  Planes planes;
  Depth depth = Depth::Bytes;
  bool has_alpha = false;              // as the last plane
  bool is_lossy = false;               // JPEG, also inside a TIFF
  std::vector<int32_t> palette;        // 0xRRGGBB. If not empty, the first plane holds indices into it
  std::vector<uint8_t> palette_alpha;  // of its first entries; the others are opaque
  int orientation = 1;                 // the EXIF or TIFF tag that was applied
  float inverted_white = 0;            // if the file stores white as 0: the level from which its values were subtracted
  std::optional<float> no_data;        // the value that the file declares for pixels that have none
};

// Of any format in kImageFormats, as the content says. Throws Fault: sample-missing, sample-unreadable,
// sample-truncated or feature-missing.
Raster read_raster(const Path& file);
// The same, but not of a TIFF. Without `turns`, it stays as it is stored.
Raster decode_raster(std::string_view bytes, const Place& place, bool turns = true);
bool is_tiff(std::string_view head);

// Applies an orientation tag.
void turn(Raster& raster, int orientation);

// As stamp_of() is for a clip.
std::string stamp_of_raster(const Path& file);

// For decoders: planes of the size that a header states. Throws Fault: sample-unreadable, if it is empty or absurd.
Planes planes_for(const Place& place, int64_t channels, int64_t height, int64_t width);

}  // namespace candor::media
