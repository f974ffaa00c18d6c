#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "diag/finding.h"
#include "ops/rng.h"

namespace candor {

struct HoldoutSample {
  std::string name;     // the draw depends on names, not on their order
  std::string group;    // a patient, a conversation, a source video: kept on one side
  int64_t stratum = 0;  // a class: each gives up its share, and keeps some for training
};

// Which samples to validate on: about `fraction` of them. A stratum that can spare no whole group is split one
// by one, with a warning.
std::vector<bool> hold_out(std::span<const HoldoutSample> samples, double fraction, Rng rng, Findings& findings);

// The warning for when no sample, here a `noun`, is left for that.
Finding no_validation(Origin data, std::string_view noun, std::string cause, std::string fix);

// For data that has a test split and no validation split: whether the test split validates. A new run chooses so, with
// a note, unless a flag asks for another validation or none. A stored run keeps the validation that it had.
bool validates_on_test(Config& config, bool is_new_run, const Origin& test, Findings& findings);

// Adds what was found in a test split, but for what `findings` has already. Training does not need that split, so
// its errors become warnings.
void add_test_findings(const Findings& of_test, Findings& findings);

}  // namespace candor
