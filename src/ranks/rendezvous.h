#pragma once

#include <functional>

#include "ranks/ranks.h"
#include "ranks/wire.h"

namespace candor::ranks {

// The result of the rendezvous: the ranks and their connections. Rank 0 is connected to each of the others.
struct Roster {
  std::vector<Wire> wires;            // indexed by the rank at the other end
  std::vector<std::string> machines;  // host names, indexed by rank
  int count_on_machine = 1;
  int count_on_cores = 1;
  std::string token;    // tells this rendezvous from earlier ones in the same store
  std::string address;  // this machine's address, as the other ranks reach it
};

// One key in the c10d store.
struct StoreKey {
  std::function<void(const std::string&)> write;
  std::function<std::string()> read;  // returns an empty string until the key is written
};

// Connects all ranks to rank 0. Throws Fault: rank-lost or rank-mismatch. Ranks that rank 0 rejects exit silently.
Roster rendezvous(const Placement& placement, const Terms& terms, const StoreKey& board);

// Polls until `is_there` returns true. At the timeout it throws Fault (rank-lost), which names rank 0.
void await_first(const Placement& placement, const Terms& terms, const std::function<bool()>& is_there);

}  // namespace candor::ranks
