#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/files.h"

namespace candor::media {

// Whether a file of this name counts as a frame: a numbered .jpg, .jpeg or .png, in any case, that is not hidden.
bool is_frame_name(std::string_view name);

// The names of a folder's frames, in numeric order. They form one series from 0 or 1, without gaps.
// Throws Fault: sample-missing, sample-unreadable, frames-missing or sample-ambiguous.
std::vector<std::string> frame_names(const Path& folder);

}  // namespace candor::media
