#pragma once

#include <memory>

#include "config/config.h"
#include "engine/job.h"
#include "engine/run/checkpoint.h"
#include "engine/train/batch_plan.h"

namespace candor {

// Picks the batches of a run: shuffled epochs, or an endless stream if the job has a StreamSchedule.
class Sampler {
 public:
  explicit Sampler(Schedule run_schedule) : schedule(std::move(run_schedule)) {}
  virtual ~Sampler() = default;

  [[nodiscard]] virtual int64_t first_step() const = 0;
  // The number of epochs that are finished at `state`.
  [[nodiscard]] virtual int64_t epoch_at(const TrainerState& state) const = 0;
  // The remaining batches of the epoch at `state`. A stream returns at most a thousand steps at a time.
  [[nodiscard]] virtual BatchPlan next_batches(const TrainerState& state, Rng rng) const = 0;
  [[nodiscard]] virtual bool is_epoch_over(const TrainerState& state, bool has_batches_left) const = 0;
  [[nodiscard]] virtual Rng augmentation_rng(const TrainerState& state, Rng rng) const = 0;
  // "epoch 3/10" or "step 300/1000", for the epoch that is ending.
  [[nodiscard]] virtual std::string progress_text(const TrainerState& state) const = 0;

  // Returns this rank's shards of an epoch's batches, or of a stream's first `most` batches, for the dry run.
  [[nodiscard]] virtual BatchPlan example_batches(int64_t most) const = 0;
  // Returns samples for the dry run, the costliest first.
  [[nodiscard]] virtual SampleIds samples_by_cost() const = 0;

  const Schedule schedule;
};

// The job must outlive it.
std::unique_ptr<Sampler> make_sampler(const Job& job, const Config& config);

}  // namespace candor
