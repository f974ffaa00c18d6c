#include "engine/course.h"

#include "engine/shares.h"

namespace candor {

Schedule schedule_of(const Job& job, const Config& config) {
  return {config, job.regimen ? job.regimen->epoch_steps : steps_per_epoch(job.training->size(), config), job.regimen};
}

int64_t first_step_of(const Job& job, const Schedule& schedule) {
  return job.regimen ? job.regimen->first_step : job.start.epochs * schedule.epoch_steps();
}

BatchPlan sample_plan(const Job& job, const Config& config, int64_t most) {
  const int64_t batch_size = config.integer("batch-size");
  BatchPlan plan = job.regimen ? batches_in_order(most * batch_size, batch_size)
                               : shuffled_batches(job.training->size(), batch_size, Rng(0));
  share_out(plan);
  return plan;
}

}  // namespace candor
