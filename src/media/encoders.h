#pragma once

#include <string>

#include "media/frames.h"

// The bytes of a file that holds an RGB picture. None if this build lacks the library, or if that fails.
namespace candor::media {

std::string encode_jpeg(const Picture& picture);
std::string encode_png(const Picture& picture);

}  // namespace candor::media
