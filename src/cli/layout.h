#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace candor::cli {

// The words after `command`'s first. Where those of train, check or time name data by its path alone, the recipe and
// the flags that suit the data stand in its place, and a note says which.
// Throws Fault: layout-unknown or file-missing.
std::vector<std::string> with_layout_spelt_out(Words command, Console& console);

}  // namespace candor::cli
