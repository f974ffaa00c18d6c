#include "cli/ranks.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "config/flags.h"
#include "diag/progress.h"
#include "diag/render.h"
#include "engine/options.h"
#include "engine/train/agreement.h"
#include "formats/finding_json.h"
#include "ranks/children.h"
#include "ranks/ranks.h"
#include "ranks/stop_signal.h"

namespace candor::cli {
namespace {

bool has_tried_to_join = false;
bool is_follower = false;
int real_output = STDOUT_FILENO;

void put_all(int descriptor, std::string_view text) {
  for (ssize_t written = 0; !text.empty() && written >= 0; text.remove_prefix(std::max<ssize_t>(written, 0)))
    written = ::write(descriptor, text.data(), text.size());
}

// Prints an error directly, for when rank 0 or its main thread can't.
void print_fatal(const Finding& finding, bool as_json) {
  put_all(STDERR_FILENO, "\n" + render(finding, {}) + "\n");
  if (as_json) put_all(real_output, json_text({{"findings", Json::array({finding_json(finding)})}}) + "\n");
}

std::optional<ranks::Placement> launchers_placement(const Config& config) {
  return ranks::placement_from_environment(config.get(opt::kRendezvous).value_or(""));
}

void join_at(const ranks::Placement& placement, const Config& config, bool as_json) {
  const auto report_fatal = [as_json](const Finding& finding) { print_fatal(finding, as_json); };
  ranks::join(placement, {build_name(), config.value(opt::kRankTimeout), throw_if_stopped, report_fatal});
}

int own_rank_count(const Config& config) {
  const auto listed = static_cast<int>(listed_gpus(config).size());
  const auto count = static_cast<int>(config.get(opt::kNproc).value_or(std::max(listed, 1)));
  if (listed > 0 && count > listed)
    throw usage_fault(fmt::format("{} asks for more ranks than {} has GPUs", config.as_written(opt::kNproc),
                                  config.as_written(opt::kGpus)),
                      "leave out --nproc");
  if (count > 1 && listed == 0 && config.value(opt::kDevice).starts_with("cuda:"))
    throw usage_fault(fmt::format("{} would put all ranks on one GPU", config.as_written(opt::kDevice)),
                      "list them, as in --gpus 0,1");
  return count;
}

}  // namespace

void be_quiet_unless_first() {
  const auto placement = ranks::placement_from_environment("anywhere:1");
  is_follower = placement && placement->rank > 0;
  if (!is_follower) return;
  silence_progress();
  real_output = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
  ::dup2(nowhere, STDOUT_FILENO);
  ::close(nowhere);
}

void join_ranks(std::string_view command, Words words, const Config& config, const Console& console) {
  if (ranks::count() > 1) return;
  std::optional<ranks::Placement> placement = launchers_placement(config);
  if (placement && placement->store_descriptor < 0 && config.has(opt::kNproc))
    throw usage_fault(fmt::format("--nproc starts ranks, but a launcher has started {} already", placement->count),
                      "leave it out");
  if (const int count = own_rank_count(config); !placement && count > 1) {
    std::vector<std::string> all = {std::string(command)};
    all.insert(all.end(), words.begin(), words.end());
    if (console.as_json()) all.emplace_back("--json");
    placement = ranks::start_children(count, all);
  }
  if (!placement) return;
  has_tried_to_join = true;
  join_at(*placement, config, console.as_json());
  require_same_flags(config, FlagsCompared::Explicit);
}

void leave_ranks(Words words, const Console& console) {
  const std::vector<Finding>& findings = console.findings.all();
  auto fault = std::ranges::find_if(findings, [](const Finding& finding) {
    return severity_of(finding) == Severity::Error || finding.code == Code::Interrupted;
  });
  // A rank with bad flags still joins. Otherwise every rank would print the same error, or the others would wait for
  // it.
  if (!has_tried_to_join && fault != findings.end()) {
    try {
      Config config(engine_options());
      Findings ignored;
      read_flags(words, config, ignored);
      if (const auto placement = launchers_placement(config)) join_at(*placement, config, console.as_json());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first fault is the one to tell
    }
  }
  if (!is_follower) return;
  if (ranks::count() > 1) ranks::report_and_exit(fault == findings.end() ? std::nullopt : std::optional(*fault));
  if (fault != findings.end()) print_fatal(*fault, console.as_json());
  std::_Exit(fault == findings.end() ? 0 : fault->code == Code::Usage ? 2 : 1);
}

}  // namespace candor::cli
