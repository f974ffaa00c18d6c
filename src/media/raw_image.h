#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "media/faults.h"
#include "media/float_image.h"

namespace candor::media {

constexpr const char* kImageFormats = "JPEG, PNG, TIFF, BMP, WebP or PGM";

enum class Depth : std::uint8_t {
  Bytes,  // 0 to 255; lower bit depths are scaled up to that
  Words,  // any other integers
  Floats,
};

// An image with the values, bit depth and palette of its file. Orientation is applied, and gamma is not.
struct RawImage {
  FloatImage planes;
  Depth depth = Depth::Bytes;
  bool has_alpha = false;              // alpha is the last channel
  bool is_lossy = false;               // JPEG, also inside a TIFF
  std::vector<int32_t> palette;        // 0xRRGGBB. If not empty, the first channel holds indices into it
  std::vector<uint8_t> palette_alpha;  // the alpha of the palette's first entries; the others are opaque
  int orientation = 1;                 // the EXIF or TIFF tag that was applied
  float inverted_white = 0;            // if the file stores white as 0: the level from which its values were subtracted
  std::optional<float> no_data;        // the value that the file declares for missing pixels
};

// Reads any of kImageFormats, detected by content.
// Throws Fault: sample-missing, sample-unreadable, sample-truncated or feature-missing.
RawImage read_raw_image(const Path& file);
// Decodes any of those formats except TIFF from memory. If `turns` is false, the orientation tag is not applied.
RawImage decode_raster(std::string_view bytes, const Place& place, bool turns = true);

// Applies an orientation tag.
void turn(RawImage& raster, int orientation);

// Returns a cache key that changes when the image file does, as stamp_of() does for a clip.
std::string stamp_of_image(const Path& file);

// Allocates an image of the size that a header states. Throws Fault: sample-unreadable or limit-exceeded.
FloatImage planes_for(const Place& place, int64_t channels, int64_t height, int64_t width);

}  // namespace candor::media
