#include "media/codecs.h"

namespace candor::media {

std::string png_version() { return ""; }

RawImage read_png(std::string_view /*bytes*/, const Place& place) { throw needs_library(place.file, "libpng"); }

void write_png(const Path& path, const RawImage& /*raster*/) { throw needs_library(path, "libpng"); }

std::string encode_png(const ImageView& /*picture*/) { return {}; }

bool decode_plain_png(std::string_view /*bytes*/, const Place& place, int /*channels*/, Image& /*out*/) {
  throw needs_library(place.file, "libpng");
}

}  // namespace candor::media
