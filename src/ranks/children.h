#pragma once

#include <string>
#include <vector>

#include "ranks/placement.h"

// The ranks that --nproc starts. Their parent is rank 0.
namespace candor::ranks {

// Runs this program again with `words`, as ranks 1 and up. Throws std::system_error.
Placement start_children(int count, const std::vector<std::string>& words);

// "was killed by SIGKILL", or empty if that rank still runs or is no child. It waits that long for the news.
std::string end_of_child(int rank, int milliseconds = 0);

// Kills those that are left.
void reap_children();

}  // namespace candor::ranks
