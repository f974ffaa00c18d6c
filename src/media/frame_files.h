#pragma once

#include <string>
#include <vector>

#include "formats/files.h"

namespace candor::media {

// Returns the names of a folder's frames, in numeric order. They must form one series from 0 or 1, without gaps. Throws
// Fault: sample-missing, sample-unreadable, frames-missing or sample-ambiguous.
std::vector<std::string> frame_names(const Path& folder);

}  // namespace candor::media
