#pragma once

#include <string>
#include <vector>

#include "ranks/placement.h"

// The child processes that --nproc starts. Their parent is rank 0.
namespace candor::ranks {

// Starts this program again with the arguments `words`, as ranks 1 and up. Throws std::system_error.
Placement start_children(int count, const std::vector<std::string>& words);

// Waits up to `milliseconds` for a child to end, and says how it did, such as "exited with status 1". Returns an empty
// string if the rank is still running or is not a child.
std::string end_of_child(int rank, int milliseconds = 0);

// Kills the remaining children, and waits for them.
void reap_children();

}  // namespace candor::ranks
