#pragma once

#include <optional>
#include <string>
#include <string_view>

// What the launcher's variables say about this process.
namespace candor::ranks {

// Marks the ranks that --nproc starts: "RANK COUNT DESCRIPTOR", the last being that of their store.
constexpr const char* kOwnLaunchVariable = "CANDOR_RANK";

struct Placement {
  int rank = 0;
  int count = 1;
  int local_rank = 0;
  bool is_on_one_machine = false;
  bool may_see_only_own_gpu = false;

  // Where the ranks meet: in an open file, or else at the first rank's host.
  int store_descriptor = -1;
  std::string host;
  int port = 0;
  bool launcher_serves_store = false;
};

// From the variables of --nproc, torchrun, Slurm or Open MPI. Nothing if this process is alone. `rendezvous` is
// HOST:PORT, or empty. Throws Fault: usage.
std::optional<Placement> placement_from_environment(std::string_view rendezvous);

// A launcher that starts a failed command again.
struct Launch {
  std::string id;
  bool is_restart = false;
};
std::optional<Launch> launch_from_environment();

// The first of Slurm's "node[07-09,12],other".
std::string first_host_in(std::string_view list);

}  // namespace candor::ranks
