#pragma once

#include <optional>
#include <vector>

#include "formats/paths.h"
#include "media/image_files.h"

// Looks up files whose names may be in any case.
namespace candor::detect {

// In order of name, without litter. Throws Fault: file-missing or file-unreadable.
std::vector<Path> entries_in(const Path& folder);
// `relative` under `folder`, if it exists.
std::optional<Path> find_in(const Path& folder, const Path& relative);

using media::is_image_name;

}  // namespace candor::detect
