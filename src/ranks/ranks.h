#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"
#include "formats/json_fwd.h"
#include "ranks/placement.h"

// The processes of a distributed run. A process that has not joined one is rank 0 of 1, and all of this still works.
//
// Only rank 0 reports. The other ranks send their faults to it, and exit when it does.
namespace candor::ranks {

struct Terms {
  std::string build;  // must be the same on all ranks
  double timeout_seconds = 0;
  // Called repeatedly while waiting for the other ranks to join. It may throw.
  std::function<void()> while_waiting;
  // Prints a finding from the watchdog thread when the main thread can't. The process exits right after.
  std::function<void(const Finding&)> report_fatal;
};

// Joins the run, and waits until all ranks have. Throws Fault: rank-lost or rank-mismatch.
void join(const Placement& placement, const Terms& terms);

int rank();
int count();
inline bool is_first() { return rank() == 0; }
const Placement& placement();
// These count the ranks on this machine, and the ranks with the same CPU affinity. Both include this rank.
int count_on_machine();
int count_on_cores();
std::string machine_name();

// Tells the watchdog that this rank is not stalled. Any thread may call it. Throws Fault (rank-lost) if any rank has
// died, is unreachable or has stalled.
void check_in();

// These are collectives, like those of tensors.h: all ranks must call them in the same order. If another rank never
// makes the call, they throw the Fault that stopped it, or rank-lost.

// All-gather: returns each rank's value. Throws Fault (rank-mismatch) unless all ranks give the same `purpose`.
std::vector<Json> gather(std::string_view purpose, const Json& own);
// Broadcast: calls `make` on rank 0 only, and returns its result on every rank.
Json from_first(const std::function<Json()>& make);

// For ranks other than 0: sends `fault`, if any, to rank 0, and then exits with rank 0's exit status.
[[noreturn]] void report_and_exit(const std::optional<Finding>& fault);
// For rank 0: makes all ranks exit with `status`, including this one. It does nothing if there are no others.
void dismiss(int status);

}  // namespace candor::ranks
