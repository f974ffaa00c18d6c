#pragma once

#include <functional>

#include "ranks/ranks.h"
#include "ranks/wire.h"

namespace candor::ranks {

// The ranks that came, and the wires between them: rank 0 has one to each of the others.
struct Roster {
  std::vector<Wire> wires;            // by the rank at the other end
  std::vector<std::string> machines;  // by rank
  int count_on_machine = 1;
  int count_on_cores = 1;
  std::string token;    // tells this meeting from earlier ones in the same store
  std::string address;  // of this machine, by which the others reach it
};

// One value in the ranks' store.
struct Noticeboard {
  std::function<void(const std::string&)> write;
  std::function<std::string()> read;  // empty until it is written
};

// Throws Fault: rank-lost or rank-mismatch. A rank that rank 0 turns away ends at once, since that one reports it.
Roster call_roll(const Placement& placement, const Terms& terms, const Noticeboard& board);

// Waits until `is_there`. Throws Fault: rank-lost, with rank 0 as the one that is missing.
void await_first(const Placement& placement, const Terms& terms, const std::function<bool()>& is_there);

}  // namespace candor::ranks
