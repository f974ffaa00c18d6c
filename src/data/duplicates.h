#pragma once

#include <span>
#include <string_view>

#include "data/sample.h"
#include "diag/finding.h"

namespace candor {

// A sample, as the checks for duplicates and leaks see it. The views must stay valid during the check.
struct ComparedSample {
  const Sample* sample = nullptr;
  std::string_view file;   // the sample's input file
  std::string_view label;  // its class; empty if labels are not compared
};

// Warns of samples with equal digests: a leak if they are in different splits, a conflict if their labels differ, and
// otherwise a duplicate. `content` names what is equal, such as "pixels". A sample with no digest is not compared.
void check_duplicates(std::span<const ComparedSample> samples, std::string_view content, Findings& findings);

// Warns of groups that have samples both in training and in another split. Groups are compared only within a class,
// because published splits share source films between classes, which gives no label away.
// `noun` says what a group is, such as "patient".
void check_group_leaks(std::span<const ComparedSample> samples, std::string_view noun, const std::string& fix,
                       Findings& findings);

}  // namespace candor
