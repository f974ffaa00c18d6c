#pragma once

#include <optional>
#include <vector>

#include "guard/report.h"
#include "rules/indices.h"

namespace candor::guard {

// An argument whose values must lie in a range.
struct Bound {
  enum class Kind : std::uint8_t { Label, Token, Index, Probability, Target, Weight };
  Kind kind = Kind::Index;
  int argument = 0;
  int item = -1;  // its place in the argument, if that is a list
  at::Tensor values;
  rules::Range range;
  int64_t axis = 0;
  bool is_silent = false;  // the kernel would not complain
};

// Needs no GIL.
std::vector<Bound> bounds_of(const Call& call);

// Notes whether label 0 ever occurs, which tells labels that count from 1.
void count_labels(const Bound& bound);
// False once every loss has long been known to have one. Needs no GIL.
bool are_labels_counted();

// `seen` is the tensor of `bound.values` as the operation saw it. Waits for the device.
std::optional<Diagnosis> check_bound(const Operation& operation, const Bound& bound, const Operand& seen,
                                     const Site& site);

}  // namespace candor::guard
