#pragma once

#include <string_view>
#include <vector>

#include "diag/finding.h"
#include "formats/files.h"

namespace candor::media {

// "2" comes before "10".
bool in_natural_order(std::string_view a, std::string_view b);

// Every image below `folder`, relative to it, in natural order. Other files, and folders of candor's own output, are
// named in notes; pictures in a format that is not read, with `severity`. Throws Fault: file-missing or
// file-unreadable.
std::vector<Path> find_images(const Path& folder, Severity severity, Findings& findings);

// The same for a folder that was named to `predict`. It also throws Fault: no-samples.
std::vector<Path> require_images(const Path& folder, Findings& findings);

}  // namespace candor::media
