#include "engine/check/batch_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "config/flags.h"
#include "diag/activity.h"
#include "diag/phrases.h"
#include "engine/check/dry_run.h"
#include "engine/failure.h"
#include "engine/options.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

// Larger batches would leave the model too few updates to learn from.
constexpr int64_t kLargestAutoBatch = 256;
constexpr int64_t kLeastBatchesInEpoch = 16;
// The rest of the free memory is left for validation and for other programs.
constexpr double kShareOfFreeMemory = 0.8;

// The job as it would be with no --batch-size.
struct UsualJob {
  int64_t samples = 0;
  int64_t batch_size = 0;
  int64_t accumulate = 0;
  int64_t largest_useful = 0;
  std::optional<MemoryPlan> plan;
  std::string obstacle;  // why there is no plan
};

std::optional<UsualJob> try_usual_job(const Recipe& recipe, const Request& request) {
  Config config = request.config;
  Findings unseen;
  Json result;
  const Request trial{config, request.machine, unseen, result, request.will_train};
  std::optional<Job> job;
  try {
    job = recipe.prepare(trial, nullptr);
  } catch (const Fault&) {
    return std::nullopt;
  }
  if (!job) return std::nullopt;
  UsualJob usual{job->training->size(), config.value(opt::kBatchSize), config.value(opt::kAccumulate)};
  // A Caffe solver's learning rate and step count were tuned for its net's batch size, so that is never raised.
  const auto filling = std::bit_floor(static_cast<uint64_t>(job->stream ? 0 : usual.samples / kLeastBatchesInEpoch));
  usual.largest_useful = std::max(usual.batch_size, std::min(static_cast<int64_t>(filling), kLargestAutoBatch));
  config.set(opt::kBatchSize, {usual.largest_useful});
  try {
    VerifiedKernels kernels(request.machine, unseen);
    usual.plan = probe_memory(recipe, *job, trial, kernels);
  } catch (const std::exception& error) {
    usual.obstacle = finding_for(error).message;
  }
  return usual;
}

void keep_some_free(MemoryPlan& plan, const Config& config) {
  if (config.get(opt::kMemoryLimit) == plan.limit_bytes) return;
  const auto free_bytes = static_cast<double>(plan.limit_bytes - plan.fixed_bytes);
  plan.limit_bytes = plan.fixed_bytes + static_cast<int64_t>(kShareOfFreeMemory * free_bytes);
}

// Returns the largest useful batch size that fits in memory, or 0 if none fits.
int64_t batch_that_fits(const UsualJob& usual, const MemoryPlan& plan, const Machine& machine) {
  for (int64_t size = usual.largest_useful;; size = std::max(size / 2, usual.batch_size)) {
    if (plan.leaves_room(machine, usual.samples, size, usual.accumulate)) return size;
    if (size == usual.batch_size) return plan.smaller_batch(machine, usual.samples, size, size * usual.accumulate);
  }
}

// Returns a global batch size that divides evenly among the ranks and fits on every one of them.
int64_t size_for_all_ranks(int64_t own) {
  const int64_t least = std::ranges::min(ranks::gather("fitting the batch", own));
  return std::max<int64_t>(least / ranks::count(), 1) * ranks::count();
}

void take_batch(const UsualJob& usual, MemoryPlan plan, const Request& request) {
  Config& config = request.config;
  keep_some_free(plan, config);
  const int64_t fitting = batch_that_fits(usual, plan, request.machine);
  const int64_t size = size_for_all_ranks(fitting > 0 ? fitting : std::min<int64_t>(2, usual.batch_size));
  config.set(opt::kBatchSize, {size, config.origin(opt::kAutoBatchSize)});
  Finding note{.code = Code::DefaultsChosen,
               .message = fmt::format("chosen for {} of memory: --batch-size {}", bytes_text(plan.limit_bytes), size),
               .cause = fitting == 0                  ? "it is the smallest worth training with"
                        : size < usual.largest_useful ? "a larger one would not leave room"
                                                      : "more may fit, but would make for too few updates"};
  if (size < usual.batch_size && !config.is_explicit(opt::kAccumulate)) {
    const int64_t per_update = usual.batch_size * usual.accumulate;
    config.set(opt::kAccumulate, {batches_in_update(per_update, size), config.origin(opt::kAccumulate)});
    note.message +=
        fmt::format(" {}, in place of {} at once", config.as_written(opt::kAccumulate), counted(per_update, "sample"));
  }
  request.findings.add(std::move(note));
}

}  // namespace

void fit_batch_size(const Recipe& recipe, const Request& request) {
  const Config& config = request.config;
  // An explicit batch size wins, whether it came later on the command line or is stored with the resumed run.
  if (!config.is_on(opt::kAutoBatchSize) || config.has(opt::kBatchSize)) return;
  if (config.is_on(opt::kNoRehearsal)) {
    request.findings.add(
        no_effect(config, opt::kAutoBatchSize, "--no-rehearsal takes no step that could measure the memory"));
    return;
  }
  const Activity activity("fitting the batch to the memory");
  const std::optional<UsualJob> usual = try_usual_job(recipe, request);
  give_back_memory();
  if (!usual) return;
  if (usual->plan) {
    take_batch(*usual, *usual->plan, request);
    return;
  }
  request.findings.add({.code = Code::FlagNoEffect,
                        .where = config.origin(opt::kAutoBatchSize),
                        .message = fmt::format("--batch-size auto leaves the batch at {}", usual->batch_size),
                        .cause = "a step on fewer samples fails: " + usual->obstacle,
                        .fix = "leave it out, or let the model take a batch of any size"});
}

}  // namespace candor
