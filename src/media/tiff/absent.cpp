#include "media/codecs.h"

namespace candor::media {

std::string tiff_version() { return ""; }

RawImage read_tiff(const InputFile& file) { throw needs_library(file.path(), "libtiff"); }

}  // namespace candor::media
