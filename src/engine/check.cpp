#include "engine/check.h"

#include <fmt/format.h>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/agreement.h"
#include "engine/batch_fit.h"
#include "engine/course.h"
#include "engine/profile.h"
#include "engine/rehearsal.h"
#include "engine/replay.h"
#include "engine/resume.h"
#include "formats/unchanged.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

// Flags that mean something only beside another.
void note_unused_flags(const Config& config, const Job& job, const Machine& machine, Findings& findings) {
  const auto note_unless = [&](bool applies, std::string_view name, const std::string& cause) {
    if (applies || !config.typed(name)) return;
    findings.add(no_effect(config, name, cause));
  };
  const std::string optimizer = config.text("optimizer");
  const std::string schedule = config.text("schedule");
  note_unless(optimizer == "sgd", "nesterov", "the optimizer is " + optimizer);
  note_unless(optimizer == "sgd", "dampening", "the optimizer is " + optimizer);
  note_unless(schedule == "cosine", "warmup", "the schedule is " + schedule);
  note_unless(schedule.ends_with("step"), "milestones", "the schedule is " + schedule);
  note_unless(schedule == "plateau", "plateau-patience", "the schedule is " + schedule);
  note_unless(schedule == "linear", "min-lr", "the schedule is " + schedule);
  note_unless(schedule == "linear", "decay-epochs", "the schedule is " + schedule);
  note_unless(ranks::count() > 1, "batch-norm", "there is one rank");
  note_unless(job.validation != nullptr, "patience", "there is no validation to stop by");
  note_unless(machine.device.is_cuda(), "tf32", "the device is no GPU");
  note_unless(machine.device.is_cuda(), "cudnn-search", "the device is no GPU");
  if (!config.typed("cuda-graphs")) return;  // on a GPU, asking makes a graph
  const std::string obstacle = obstacle_to_replay(config, job, machine.device);
  note_unless(obstacle.empty(), "cuda-graphs", obstacle);
}

void require_steps_left(const Config& config, const Job& job, const Schedule& schedule, Findings& findings) {
  const int64_t epochs = job.start.epochs;
  const int64_t epoch_steps = schedule.epoch_steps();
  if (!schedule.is_over(epochs * epoch_steps, epochs)) return;
  const char* limit =
      config.has("max-steps") && config.integer("max-steps") <= epochs * epoch_steps ? "max-steps" : "epochs";
  findings.add({.code = Code::FlagConflict,
                .where = config.origin(limit),
                .message = fmt::format("the run starts after epoch {} (step {}), so {} leaves nothing to train", epochs,
                                       epochs * epoch_steps, config.as_typed(limit)),
                .fix = fmt::format("raise --{}, which counts from the start of the earlier run", limit)});
}

void require_samples_for_all_ranks(const Config& config, const Job& job) {
  const int64_t batch = std::min(config.integer("batch-size"), job.training->size());
  if (batch >= ranks::count()) return;
  throw Fault({.code = Code::FlagConflict,
               .where = config.origin("batch-size"),
               .message = fmt::format("a batch of {} cannot be shared among {} ranks", counted(batch, "sample"),
                                      ranks::count()),
               .cause = "--batch-size is the total over all ranks",
               .fix = fmt::format("pass --batch-size {} or more, or start fewer ranks", ranks::count())});
}

}  // namespace

std::optional<Checked> check(const Recipe& recipe, const Request& request, const CheckpointHeader* resumed) {
  if (request.will_train && request.config.is_on("no-rehearsal"))
    throw Fault({.code = Code::Usage,
                 .where = request.config.origin("no-rehearsal"),
                 .message = "a run is always rehearsed",
                 .fix = "leave out --no-rehearsal, which is for `candor check`"});
  // Milestones imply their schedule, whatever the recipe would choose.
  if (request.config.typed("milestones")) request.config.choose("schedule", "step");
  note_start_of_check();
  fit_batch_size(recipe, request);
  std::optional<Job> job = recipe.prepare(request, resumed != nullptr ? &resumed->spec : nullptr);
  if (!job) return std::nullopt;
  const Machine& machine = request.machine;
  request.result["device"] = {{"name", machine.device.str()},
                              {"precision", machine.precision_name()},
                              {"threads", machine.threads},
                              {"workers", machine.workers},
                              {"ranks", ranks::count()}};
  // A rank with an error says no more to the others, who hear of it when they next wait for that rank.
  if (!request.findings.has_errors()) {
    require_same_job(*job, machine);
    require_same_flags(request.config, FlagsCompared::All);
  }
  require_samples_for_all_ranks(request.config, *job);
  if (!job->baseline.empty()) request.result["baseline"] = job->baseline;
  note_unused_flags(request.config, *job, machine, request.findings);
  const Schedule schedule = schedule_of(*job, request.config);
  if (resumed != nullptr) {
    compare_with_checkpoint(*resumed, *job, request);
  } else {
    require_steps_left(request.config, *job, schedule, request.findings);
  }
  if (request.config.is_on("no-rehearsal")) return std::nullopt;

  auto kernels = std::make_unique<VerifiedKernels>(request.machine, request.findings);
  try {
    rehearse(recipe, *job, request, *kernels,
             resumed != nullptr ? resumed->position.step : first_step_of(*job, schedule));
    if (request.config.is_on("profile")) request.result["profile"] = profile_steps(recipe, *job, request, *kernels);
  } catch (const Fault& fault) {
    request.findings.add(fault.finding());
  }
  if (request.findings.has_errors() || request.findings.has(Code::Interrupted)) return std::nullopt;
  pool_findings(request.findings);
  return Checked(std::move(*job), std::move(kernels));
}

}  // namespace candor
