#pragma once

#include "config/config.h"
#include "diag/finding.h"

namespace candor {

// Reports the defaults that a recipe chooses. Construct it before the recipe chooses, to record which options are
// unset, and call report() afterwards.
class OpenChoices {
 public:
  // Tracks the recipe's `own` options, and then the batch size, the epochs, the optimizer and the learning rate.
  explicit OpenChoices(const Config& config, std::vector<OptionInfo> own = {});

  // Adds a note such as "chosen REASON: --epochs 30 --lr 0.001", unless every option was set already.
  void report(std::string_view reason, Findings& findings) const;

 private:
  const Config& config_;
  std::vector<OptionInfo> options_;
};

// Returns a reason for report(), such as "to fine-tune on 40 images".
std::string training_reason(bool fine_tunes, int64_t samples, std::string_view noun);

}  // namespace candor
