#pragma once

#include <optional>
#include <string>
#include <string_view>

// This process's rank, world size and rendezvous address, as read from the launcher's environment variables.
namespace candor::ranks {

// This variable is set for the ranks that --nproc starts, as "RANK COUNT FD". FD is the descriptor of their store.
constexpr const char* kOwnLaunchVariable = "CANDOR_RANK";

struct Placement {
  int rank = 0;
  int count = 1;
  int local_rank = 0;
  bool is_on_one_machine = false;
  bool may_see_only_own_gpu = false;

  // The c10d store is an open file if there is a descriptor, and otherwise a TCP store on rank 0's host.
  int store_descriptor = -1;
  std::string host;
  int port = 0;
  bool launcher_serves_store = false;
};

// Reads the variables of --nproc, torchrun, Slurm or Open MPI. Returns nullopt if this is the only process.
// `rendezvous` is HOST:PORT, or empty. Throws Fault: usage.
std::optional<Placement> placement_from_environment(std::string_view rendezvous);

// Identifies a job under a launcher that restarts failed commands, such as Slurm or torchrun.
struct Launch {
  std::string id;
  bool is_restart = false;
};
std::optional<Launch> launch_from_environment();

// Returns the first host in a Slurm node list: "node[07-09,12],other" gives "node07".
std::string first_host_in(std::string_view list);

}  // namespace candor::ranks
