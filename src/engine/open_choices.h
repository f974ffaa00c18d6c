#pragma once

#include "config/config.h"
#include "diag/finding.h"

namespace candor {

// The main options that have no value yet. Make it before a recipe chooses them, and report once it has.
class OpenChoices {
 public:
  // The batch size, the epochs, the optimizer and the rate follow the recipe's `own`.
  explicit OpenChoices(const Config& config, std::vector<std::string> own = {});

  // "chosen REASON: --epochs 30 --lr 0.001", unless none was open.
  void report(std::string_view reason, Findings& findings) const;

 private:
  const Config& config_;
  std::vector<std::string> names_;
};

// "to fine-tune on 40 images".
std::string training_reason(bool fine_tunes, int64_t samples, std::string_view noun);

}  // namespace candor
