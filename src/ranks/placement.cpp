#include "ranks/placement.h"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "diag/finding.h"
#include "formats/files.h"
#include "formats/numbers.h"

namespace candor::ranks {
namespace {

constexpr int kMostRanks = 65536;
constexpr int64_t kLeastReservedStep = 0xfffffff0;  // from here on, step ids are for a job's own shell

Fault misplaced(std::string message, std::string fix) {
  return Fault({.code = Code::Usage, .message = std::move(message), .fix = std::move(fix)});
}

bool is_set(const char* name) { return !environment_variable(name).empty(); }

int number_in(const char* name, int fallback) {
  if (!is_set(name)) return fallback;
  const std::optional<int64_t> value = whole_number(environment_variable(name));
  if (value && *value <= kMostRanks) return static_cast<int>(*value);
  throw misplaced(
      fmt::format("the variable {} is '{}', and not a number up to {}", name, environment_variable(name), kMostRanks),
      "correct it, or unset it");
}

// `srun -n 4 --pty bash` gives task 0 a terminal, and the other tasks end, so a command typed there is one process. A
// step that srun starts from that shell inherits its variables, but its tasks have no terminal.
bool is_in_interactive_shell() {
  if (!is_set("SLURM_PTY_PORT") || number_in("SLURM_PROCID", 0) != 0) return false;
  const std::optional<int64_t> task = whole_number(environment_variable("SLURM_TASK_PID"));
  if (task == ::getpid()) return false;
  std::error_code error;
  const Path input = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/0", task.value_or(0)), error);
  return error || input.string().starts_with("/dev/pts/");
}

// Whether srun started this process. A batch script has the job's variables too, but is a single process.
bool is_slurm_task() {
  const std::optional<int64_t> step = whole_number(environment_variable("SLURM_STEP_ID"));
  const bool is_step =
      step ? *step < kLeastReservedStep : !is_set("SLURM_STEP_ID") && environment_variable("ENVIRONMENT") != "BATCH";
  return is_step && is_set("SLURM_PROCID") && !is_in_interactive_shell();
}

Placement under_slurm() {
  const std::string hosts =
      environment_variable(is_set("SLURM_STEP_NODELIST") ? "SLURM_STEP_NODELIST" : "SLURM_JOB_NODELIST");
  const auto id = [](const char* name) { return whole_number(environment_variable(name)).value_or(0); };
  return {.rank = number_in("SLURM_PROCID", 0),
          .count = number_in("SLURM_STEP_NUM_TASKS", number_in("SLURM_NTASKS", 1)),
          .local_rank = number_in("SLURM_LOCALID", 0),
          .is_on_one_machine = number_in("SLURM_STEP_NUM_NODES", number_in("SLURM_NNODES", 0)) == 1,
          .may_see_only_own_gpu = true,
          .host = first_host_in(hosts),
          // The port depends on the job and the step, since several jobs may share a machine.
          .port = static_cast<int>(20000 + (((id("SLURM_JOB_ID") * 101) + id("SLURM_STEP_ID")) % 10000))};
}

Placement by_variables(const char* rank, const char* count, const char* local_rank, const char* local_count) {
  return {.rank = number_in(rank, 0),
          .count = number_in(count, 1),
          .local_rank = number_in(local_rank, 0),
          .is_on_one_machine = number_in(local_count, 0) == number_in(count, 1)};
}

void take_rendezvous(std::string_view typed, Placement& placement) {
  const std::string_view text = typed.substr(typed.starts_with("tcp://") ? 6 : 0);
  const size_t colon = text.rfind(':');
  const std::optional<int64_t> port =
      colon == std::string_view::npos ? std::nullopt : whole_number(text.substr(colon + 1));
  if (!port || *port >= kMostRanks || colon == 0)
    throw misplaced(fmt::format("--rendezvous takes HOST:PORT, not '{}'", typed), "name the machine of rank 0");
  placement.host = text.substr(0, colon);
  std::erase_if(placement.host, [](char letter) { return letter == '[' || letter == ']'; });
  placement.port = static_cast<int>(*port);
  placement.launcher_serves_store = false;
}

}  // namespace

std::string first_host_in(std::string_view list) {
  std::string host;
  while (!list.empty() && list.front() != ',') {
    const size_t end = list.find(']');
    if (list.front() == '[' && end != std::string_view::npos) {
      host += list.substr(1, list.find_first_of("-,]") - 1);
      list.remove_prefix(end);
    } else {
      host += list.front();
    }
    list.remove_prefix(1);
  }
  return host;
}

std::optional<Placement> placement_from_environment(std::string_view rendezvous) {
  Placement placement;
  if (std::istringstream own(environment_variable(kOwnLaunchVariable));
      own >> placement.rank >> placement.count >> placement.store_descriptor) {
    placement.local_rank = placement.rank;
    placement.is_on_one_machine = true;
    return placement;
  }
  if (is_set("RANK") && is_set("WORLD_SIZE")) {
    placement = by_variables("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE");
    placement.launcher_serves_store = environment_variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  } else if (is_set("OMPI_COMM_WORLD_RANK")) {
    placement = by_variables("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
                             "OMPI_COMM_WORLD_LOCAL_SIZE");
  } else if (is_slurm_task()) {
    placement = under_slurm();
  }
  if (placement.count <= 1) return std::nullopt;
  if (placement.rank >= placement.count)
    throw misplaced(fmt::format("the launcher calls this process rank {} of {}", placement.rank, placement.count),
                    "number the ranks from 0");
  if (is_set("MASTER_ADDR")) placement.host = environment_variable("MASTER_ADDR");
  placement.port = number_in("MASTER_PORT", placement.port);
  if (!rendezvous.empty() && rendezvous != "env://") take_rendezvous(rendezvous, placement);
  if (placement.host.empty() || placement.port == 0)
    throw misplaced(fmt::format("this is one of {} ranks, and nothing says where they meet", placement.count),
                    "pass --rendezvous HOST:PORT with the machine of rank 0, or set MASTER_ADDR and MASTER_PORT");
  return placement;
}

std::optional<Launch> launch_from_environment() {
  const bool is_restart = number_in("TORCHELASTIC_RESTART_COUNT", 0) + number_in("SLURM_RESTART_COUNT", 0) > 0;
  // Slurm comes first: a requeued job keeps its id, but a torchrun inside it gets a new one.
  if (is_set("SLURM_JOB_ID")) return Launch{"Slurm " + environment_variable("SLURM_JOB_ID"), is_restart};
  if (is_set("TORCHELASTIC_RUN_ID"))
    return Launch{"torchrun " + environment_variable("TORCHELASTIC_RUN_ID"), is_restart};
  return std::nullopt;
}

}  // namespace candor::ranks
