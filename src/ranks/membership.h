#pragma once

#include "ranks/watch.h"

// The internal interface between ranks.cpp and the files that use c10d.
namespace candor::ranks {

// Connects to the c10d store, or hosts it. Throws Fault: rank-lost.
StoreKey open_store(const Placement& placement, const Terms& terms);
void open_groups(const Placement& placement, const Roster& roster);

// Returns the watchdog, which exists only after join().
Watchdog& watch();

std::vector<std::string> gather_bytes(const std::string& own);

}  // namespace candor::ranks
