#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/files.h"

// Looks up files whose names may be in any case.
namespace candor::detect {

// In order of name, without litter. Throws Fault: file-missing or file-unreadable.
std::vector<Path> entries_in(const Path& folder);
// `relative` under `folder`, if it exists.
std::optional<Path> find_in(const Path& folder, const Path& relative);

bool has_extension(const Path& file, std::string_view extension);
bool is_image_name(const Path& file);
bool is_folder(const Path& path);

}  // namespace candor::detect
