#pragma once

#include <string_view>
#include <vector>

#include "formats/files.h"

namespace candor {

// Whether a file or folder of that name is hidden, or left behind by a desktop or an older script.
bool is_junk_file(std::string_view name);

// Whether `folder` is candor's own output: a run, a folder of results, or the "runs" folder that holds them.
// Readers skip such a folder when they find it inside the data.
bool is_output_folder(const Path& folder);

// Lists `folder` in sorted order, without junk files and output folders. Throws Fault: file-missing or file-unreadable.
std::vector<Path> entries_in(const Path& folder);

// An empty file of this name marks an output folder.
constexpr const char* kOutputMarker = ".candor-output";

}  // namespace candor
