#pragma once

#include <optional>

#include "diag/finding.h"
#include "ops/tensor.h"

namespace candor {

// Detects a dead layer, such as a dead ReLU: its activations stay zero, so no gradient flows through it. It inspects
// activations only after a step in which some parameter's gradient was exactly zero.
class DeadLayerMonitor {
 public:
  [[nodiscard]] bool wants_activations() const { return starved_steps_ > 0 && starved_steps_ == next_look_; }
  void see(const std::string& layer, const Tensor& output);
  // Call this after each step. `starved` is the number of parameters whose gradient was exactly 0.
  void note_step(int64_t starved, int64_t parameters);

  // True on the one step at which a layer has been dead for long enough to report.
  [[nodiscard]] bool is_newly_dead() const;
  // Returns the finding for the layer that is dead now, if there is one. `step` is the number of the last step.
  [[nodiscard]] std::optional<Finding> finding(int64_t step) const;

 private:
  struct DeadLayer {
    std::string layer;
    std::string source;  // the layer whose output it works on in place
  };

  void examine_previous();

  DeadLayer previous_;
  Tensor previous_output_;
  std::optional<DeadLayer> seen_;
  std::optional<DeadLayer> dead_;
  int64_t starved_steps_ = 0;
  int64_t dead_steps_ = 0;
  int64_t next_look_ = 1;
  int64_t starved_ = 0;
  int64_t parameters_ = 0;
};

}  // namespace candor
