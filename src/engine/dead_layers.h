#pragma once

#include <optional>

#include "diag/finding.h"
#include "ops/tensor.h"

namespace candor {

// Notices a layer whose output is all zeros, step after step, so that no gradient passes it. It costs nothing while
// every parameter has a gradient: only after one had none does it ask to see the layers.
class DeathWatch {
 public:
  [[nodiscard]] bool wants_to_see() const { return starved_steps_ > 0 && starved_steps_ == next_look_; }
  void see(const std::string& layer, const Tensor& output);
  // After each step, with how many of the parameters had a gradient of exactly 0.
  void note_step(int64_t starved, int64_t parameters);

  // Whether the step just noted is the one that made it certain enough to tell.
  [[nodiscard]] bool has_news() const;
  // Of the layer that is dead now, if there is one. `step` is the number of the last step.
  [[nodiscard]] std::optional<Finding> finding(int64_t step) const;

 private:
  struct Death {
    std::string layer;
    std::string source;  // the layer whose output it works on in place
  };

  void examine_previous();

  Death previous_;
  Tensor previous_output_;
  std::optional<Death> seen_;
  std::optional<Death> death_;
  int64_t starved_steps_ = 0;
  int64_t dead_steps_ = 0;
  int64_t next_look_ = 1;
  int64_t starved_ = 0;
  int64_t parameters_ = 0;
};

}  // namespace candor
