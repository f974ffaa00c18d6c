#pragma once

#include <optional>
#include <span>
#include <string>

#include "diag/finding.h"

// Checks on a list of classes, and on the model's outputs for them.
namespace candor {

struct ClassUse {
  Sourced<std::string> name;
  int64_t listed = 0;  // samples of this class, usable or not
  int64_t training = 0;
  std::string a_sample;  // the name of one of them
};

// `outputs` is the number of model outputs, if a flag sets it.
void check_classes(std::span<const ClassUse> classes, const std::optional<Sourced<int64_t>>& outputs,
                   Findings& findings);

}  // namespace candor
