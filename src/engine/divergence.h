#pragma once

#include <optional>

#include "diag/finding.h"
#include "engine/checkpoint.h"
#include "engine/learner.h"

namespace candor {

// Notices a loss that stays far above where the run began. What decides that is in the Position, so that all ranks
// and any resume decide alike.
class DivergenceWatch {
 public:
  // After each step, which `position` counts already. Returns whether the run has diverged with this one.
  bool note_step(const StepResult& result, const Learner& learner, Position& position);

  // When and where the present rise began.
  [[nodiscard]] std::string onset_text(const LossTrend& trend) const;
  // `rate` is that of the latest step.
  [[nodiscard]] Finding finding(const LossTrend& trend, double rate) const;

 private:
  Tensor calm_norms_;
  std::string layer_;  // whose gradient grew the most at the onset
};

// What the rates are multiplied by.
double rate_factor(const Position& position);

// Of a run that has been rolled back.
Finding rollbacks_finding(const std::vector<Rollback>& rollbacks);

}  // namespace candor
