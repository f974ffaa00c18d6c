#include "engine/check/check.h"

#include <fmt/format.h>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/check/batch_fit.h"
#include "engine/check/dry_run.h"
#include "engine/check/route_choice.h"
#include "engine/check/time_plan.h"
#include "engine/options.h"
#include "engine/run/resume.h"
#include "engine/train/agreement.h"
#include "engine/train/cuda_graph_step.h"
#include "engine/train/profile.h"
#include "engine/train/sampler.h"
#include "formats/unchanged.h"
#include "hub/hub.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

// Notes the flags that have no effect with this optimizer, schedule, data or device.
void note_unused_flags(const Config& config, const Job& job, const Machine& machine, Findings& findings) {
  const auto note_unless = [&](bool applies, const OptionInfo& name, const std::string& cause) {
    if (!applies) note_no_effect(config, {name}, cause, findings);
  };
  const std::string optimizer = config.value(opt::kOptimizer);
  const std::string schedule = config.value(opt::kSchedule);
  note_unless(optimizer == "sgd", opt::kNesterov, "the optimizer is " + optimizer);
  note_unless(optimizer == "sgd", opt::kDampening, "the optimizer is " + optimizer);
  note_unless(schedule == "cosine", opt::kWarmup, "the schedule is " + schedule);
  note_unless(schedule.ends_with("step"), opt::kMilestones, "the schedule is " + schedule);
  note_unless(schedule == "plateau", opt::kPlateauPatience, "the schedule is " + schedule);
  note_unless(schedule == "linear", opt::kMinLr, "the schedule is " + schedule);
  note_unless(schedule == "linear", opt::kDecayEpochs, "the schedule is " + schedule);
  note_unless(ranks::count() > 1, opt::kBatchNorm, "there is one rank");
  note_unless(job.validation != nullptr, opt::kPatience, "there is no validation to stop by");
  note_unless(machine.device.is_cuda(), opt::kTf32, "the device is no GPU");
  note_unless(machine.device.is_cuda(), opt::kCudnnSearch, "the device is no GPU");
  if (!config.is_explicit(opt::kCudaGraphs)) return;  // on a GPU, the call below creates a CUDA graph
  const std::string obstacle = why_no_cuda_graph(config, job, machine.device);
  note_unless(obstacle.empty(), opt::kCudaGraphs, obstacle);
}

void require_steps_left(const Config& config, const Job& job, const Schedule& schedule, Findings& findings) {
  const int64_t epochs = job.start.epochs;
  const int64_t epoch_steps = schedule.epoch_steps();
  if (!schedule.is_over(epochs * epoch_steps, epochs)) return;
  const OptionInfo& limit = config.has(opt::kMaxSteps) && config.value(opt::kMaxSteps) <= epochs * epoch_steps
                                ? opt::kMaxSteps
                                : opt::kEpochs;
  findings.add({.code = Code::FlagConflict,
                .where = config.origin(limit),
                .message = fmt::format("the run starts after epoch {} (step {}), so {} leaves nothing to train", epochs,
                                       epochs * epoch_steps, config.as_written(limit)),
                .fix = fmt::format("raise --{}, which counts from the start of the earlier run", limit.name)});
}

// A name on the hub may come to mean other weights, so the result says which commit it was.
void record_revision(const Request& request) {
  const Config& config = request.config;
  if (config.table().find(opt::kPretrainPath.name) == nullptr || !config.has(opt::kPretrainPath)) return;
  const std::string name = config.value(opt::kPretrainPath);
  if (const std::string revision = hub::revision_of({name, {}}); !revision.empty())
    request.result["weights"] = {{"name", name.substr(0, name.find('@'))}, {"revision", revision}};
}

void require_samples_for_all_ranks(const Config& config, const Job& job) {
  const int64_t batch = std::min(config.value(opt::kBatchSize), job.training->size());
  if (batch >= ranks::count()) return;
  throw Fault({.code = Code::FlagConflict,
               .where = config.origin(opt::kBatchSize),
               .message = fmt::format("a batch of {} cannot be shared among {} ranks", counted(batch, "sample"),
                                      ranks::count()),
               .cause = "--batch-size is the total over all ranks",
               .fix = fmt::format("pass --batch-size {} or more, or start fewer ranks", ranks::count())});
}

}  // namespace

std::optional<Checked> check(const Recipe& recipe, const Request& request, const CheckpointHeader* resumed) {
  if (request.will_train && request.config.is_on(opt::kNoRehearsal))
    throw Fault({.code = Code::Usage,
                 .where = request.config.origin(opt::kNoRehearsal),
                 .message = "training always starts with a dry run",
                 .fix = "leave out --no-rehearsal, which is for `candor check`"});
  // Milestones imply their schedule, whatever the recipe would choose.
  if (request.config.is_explicit(opt::kMilestones)) request.config.choose(opt::kSchedule, "step");
  note_start_of_check();
  fit_batch_size(recipe, request);
  std::optional<Job> job = recipe.prepare(request, resumed != nullptr ? &resumed->spec : nullptr);
  if (!job) return std::nullopt;
  const Machine& machine = request.machine;
  job->convolves_in_int16 = convolves_in_int16(request);
  request.result["device"] = {{"name", machine.device.str()},
                              {"precision", job->precision_name(machine)},
                              {"threads", machine.threads},
                              {"workers", machine.workers},
                              {"ranks", ranks::count()}};
  if (job->convolves_in_int16) request.result["device"]["convolutions"] = "int16";
  // A rank that has an error skips these collectives. The others learn of the error when they next wait for it.
  if (!request.findings.has_errors()) {
    require_same_job(*job, machine);
    require_same_flags(request.config, FlagsCompared::All);
  }
  require_samples_for_all_ranks(request.config, *job);
  record_revision(request);
  if (!job->baseline.empty()) request.result["baseline"] = job->baseline;
  note_unused_flags(request.config, *job, machine, request.findings);
  const std::unique_ptr<Sampler> sampler = make_sampler(*job, request.config);
  if (resumed != nullptr) {
    compare_with_checkpoint(*resumed, *job, request);
  } else {
    require_steps_left(request.config, *job, sampler->schedule, request.findings);
  }
  if (request.config.is_on(opt::kNoRehearsal)) return std::nullopt;

  auto kernels = std::make_unique<VerifiedKernels>(request.machine, request.findings);
  apply_routes(request.config, *kernels);
  TimeCosts costs;
  try {
    costs = dry_run(recipe, *job, request, *kernels);
    int64_t steps = resumed == nullptr && request.will_train && job->has_steps ? sampler->schedule.horizon() : 0;
    if (const auto left = seconds_left(request.config))
      steps = std::min(steps, costs.steps_in(*left, sampler->schedule.epoch_steps()));
    choose_routes(request, steps, *kernels);
    if (request.config.is_on(opt::kProfile)) request.result["profile"] = profile_steps(recipe, *job, request, *kernels);
  } catch (const Fault& fault) {
    request.findings.add(fault.finding());
  }
  if (request.findings.has_errors() || request.findings.has(Code::Interrupted)) return std::nullopt;
  plan_time(*job, costs, request, resumed != nullptr ? resumed->state.step : sampler->first_step(), resumed != nullptr);
  pool_findings(request.findings);
  return Checked(std::move(*job), std::move(kernels), costs);
}

}  // namespace candor
