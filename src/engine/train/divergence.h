#pragma once

#include "diag/finding.h"
#include "engine/run/checkpoint.h"
#include "engine/train/train_step.h"

namespace candor {

// Detects divergence: a loss that stays far above its initial value. The decision depends only on TrainerState, so all
// ranks and any resume decide alike.
class DivergenceMonitor {
 public:
  // Call this after each step, once `state` counts it. Returns whether the run diverged at this step.
  bool note_step(const StepResult& result, const TrainStep& train_step, TrainerState& state);

  // Describes the step and the layer at which the loss began to rise.
  [[nodiscard]] std::string onset_text(const LossTrend& trend) const;
  // `rate` is the learning rate of the latest step.
  [[nodiscard]] Finding finding(const LossTrend& trend, double rate) const;

 private:
  Tensor calm_norms_;
  std::string layer_;  // the layer whose gradient grew the most when the rise began
};

// The factor on the learning rate: a tenth for each rollback so far.
double rate_factor(const TrainerState& state);

// The finding that lists a run's rollbacks.
Finding rollbacks_finding(const std::vector<Rollback>& rollbacks);

}  // namespace candor
