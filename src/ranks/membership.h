#pragma once

#include "ranks/watch.h"

// What ranks.cpp and the files that use c10d tell each other.
namespace candor::ranks {

// Connects to the ranks' store, or serves it. Throws Fault: rank-lost.
Noticeboard open_store(const Placement& placement, const Terms& terms);
void open_groups(const Placement& placement, const Roster& roster);

// Only once the ranks have joined.
Watch& watch();

std::vector<std::string> gather_bytes(const std::string& own);

}  // namespace candor::ranks
