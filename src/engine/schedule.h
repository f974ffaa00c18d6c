#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "engine/regimen.h"

namespace candor {

// The one part of a schedule that depends on results. It follows PyTorch's ReduceLROnPlateau.
struct Plateau {
  int64_t drops = 0;
  int64_t stale_epochs = 0;
  double lowest_loss = std::numeric_limits<double>::max();

  void observe(double loss, int64_t patience);
};

// How long a run is, and its rate at each step.
class Schedule {
 public:
  Schedule(const Config& config, int64_t steps_per_epoch, const std::optional<Regimen>& regimen = {});

  // Both count from 0.
  [[nodiscard]] double rate(int64_t step, int64_t epoch, const Plateau& plateau) const;
  [[nodiscard]] bool is_over(int64_t steps_done, int64_t epochs_done) const;
  [[nodiscard]] int64_t steps() const { return steps_; }
  [[nodiscard]] int64_t epoch_steps() const { return steps_per_epoch_; }
  [[nodiscard]] int64_t epochs() const { return (steps_ + steps_per_epoch_ - 1) / steps_per_epoch_; }

 private:
  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

  std::function<double(int64_t step)> own_rate_;
  std::string kind_;
  double base_rate_;
  double least_rate_;
  int64_t steps_per_epoch_;
  int64_t most_epochs_;
  int64_t most_steps_;
  int64_t horizon_;  // the steps that the schedule spans; --max-steps beside --epochs only cuts it short
  int64_t steps_;
  int64_t warmup_steps_;
  int64_t decay_epochs_;
  std::vector<int64_t> milestones_;
};

}  // namespace candor
