#pragma once

#include <optional>
#include <vector>

#include "formats/paths.h"

// Looks up files whose names may be in any case.
namespace candor::detect {

// In order of name, without litter. Throws Fault: file-missing or file-unreadable.
std::vector<Path> entries_in(const Path& folder);
// `relative` under `folder`, if it exists.
std::optional<Path> find_in(const Path& folder, const Path& relative);

bool is_image_name(const Path& file);

}  // namespace candor::detect
