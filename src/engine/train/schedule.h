#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"

namespace candor {

// The state of the plateau schedule, which follows PyTorch's ReduceLROnPlateau. No other schedule depends on results.
struct Plateau {
  int64_t drops = 0;
  int64_t stale_epochs = 0;
  double lowest_loss = std::numeric_limits<double>::max();

  void observe(double loss, int64_t patience);
};

// How a run that would overrun --time-limit gets through the rest of its schedule in fewer steps.
struct Pace {
  int64_t planned_steps = 0;  // the length of the schedule that it applies to; 0 if the run is on time
  int64_t from_step = 0;
  double from_position = 0;  // the schedule's step at `from_step`
  int64_t last_step = 0;

  // Returns the schedule's step at the run's `step`.
  [[nodiscard]] double position(int64_t step) const;
};

// The schedule of a run that is counted in steps over an endless stream of samples, as Caffe's solvers are. Batch k
// holds the ids from k * batch-size on. An "epoch" is then the steps between two validations.
struct StreamSchedule {
  int64_t steps = 0;
  int64_t first_step = 0;
  int64_t epoch_steps = 1;
  bool validates_first = false;
  std::function<double(int64_t step)> rate;  // the learning rate; if empty, --schedule applies
  int64_t least_step_bytes = 0;              // the size of a step's tensors, worked out from their shapes
};

// The length of a run, and its learning rate at each step.
class Schedule {
 public:
  Schedule(const Config& config, int64_t steps_per_epoch, const std::optional<StreamSchedule>& stream = {});

  // Returns the learning rate. `step` and `epoch` count from 0.
  [[nodiscard]] double rate(int64_t step, int64_t epoch, const Plateau& plateau) const;
  [[nodiscard]] bool is_over(int64_t steps_done, int64_t epochs_done) const;
  [[nodiscard]] int64_t steps() const { return steps_; }
  // The steps that the schedule spans, even if --max-steps stops the run before its end.
  [[nodiscard]] int64_t horizon() const { return horizon_; }
  // Whether the schedule runs to its end, and is not cut short by --max-steps.
  [[nodiscard]] bool is_whole() const { return steps_ == horizon_; }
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
