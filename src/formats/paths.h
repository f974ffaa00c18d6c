#pragma once

#include "formats/files.h"

// Questions about a path that never fail.
namespace candor {

// As folded() has them. An extension is "" or as ".json".
std::string folded_extension(const Path& file);
std::string folded_name(const Path& path);

// False also if it can't be examined: whoever opens it then says why.
bool is_folder(const Path& path);

}  // namespace candor
