#pragma once

#include <string_view>
#include <vector>

#include "formats/files.h"

namespace candor {

// Whether a file or folder of that name is hidden, or left behind by a desktop or an older script.
bool is_litter(std::string_view name);

// Whether candor made `folder` for its own output: a run, results, or the "runs" that holds them. Readers pass over
// such a folder when they find it inside the data.
bool is_output_folder(const Path& folder);

// What `folder` holds, sorted, without litter and output folders. Throws Fault: file-missing or file-unreadable.
std::vector<Path> entries_in(const Path& folder);

// An empty file of this name marks such a folder.
constexpr const char* kOutputMarker = ".candor-output";

}  // namespace candor
