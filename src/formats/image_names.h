#pragma once

#include <string_view>

#include "formats/files.h"

namespace candor {

// Which files are images that candor reads, by their names.

// With its dot, in any case.
bool is_image_extension(std::string_view extension);
bool is_image_name(const Path& file);

}  // namespace candor
