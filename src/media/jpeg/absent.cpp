#include "media/codecs.h"

namespace candor::media {

std::string jpeg_version() { return ""; }

void decode_jpeg(std::string_view /*bytes*/, const Place& place, int /*channels*/, Image& /*out*/) {
  throw needs_library(place.file, "libjpeg-turbo");
}

std::string encode_jpeg(const ImageView& /*picture*/) { return {}; }

bool is_grey_jpeg(std::string_view /*bytes*/) { return false; }

}  // namespace candor::media
