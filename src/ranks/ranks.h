#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"
#include "formats/json_fwd.h"
#include "ranks/placement.h"

// The processes of one run. A process that has not joined any is rank 0 of 1, and all of this still works.
//
// Rank 0 speaks for all: the others hand their faults to it, and end when it does.
namespace candor::ranks {

struct Terms {
  std::string build;  // must be the same on all ranks
  double timeout_seconds = 0;
  // Called while the ranks are awaited. It may throw.
  std::function<void()> while_waiting;
  // Prints a finding, from another thread, when the main one can't. The process ends right after.
  std::function<void(const Finding&)> last_words;
};

// Waits for all ranks. Throws Fault: rank-lost or rank-mismatch.
void join(const Placement& placement, const Terms& terms);

int rank();
int count();
inline bool is_first() { return rank() == 0; }
const Placement& placement();
// The ranks, this one among them, that share this machine's memory, and those that share this process's cores.
int count_on_machine();
int count_on_cores();
std::string machine_name();

// Shows the others that this rank is not stalled. Any thread may call it.
void note_progress();
// Throws Fault: rank-lost, if one is dead, cut off or stalled.
void throw_if_one_is_lost();

// All ranks must call these, and those of tensors.h, in the same order. They throw the Fault that stopped another
// rank from doing so, or rank-lost.

// Each rank's value. Throws Fault: rank-mismatch, if they do not all have this `purpose`.
std::vector<Json> gather(std::string_view purpose, const Json& own);
// Rank 0's value. Only there is `make` called.
Json from_first(const std::function<Json()>& make);

// For any rank but the first: hands it the fault that stopped this one, if any, and ends with the first's status.
[[noreturn]] void resign(const std::optional<Finding>& fault);
// For the first rank: if there are others, ends them and this process with that status.
void dismiss(int status);

}  // namespace candor::ranks
