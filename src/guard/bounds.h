#pragma once

#include "guard/state.h"
#include "rules/indices.h"

namespace candor::guard {

// An argument whose values must lie in a range.
struct Bound {
  enum class Kind : std::uint8_t { Label, Token, Index, Probability, Target, Weight };
  Kind kind = Kind::Index;
  int argument = 0;
  int item = -1;  // This is the index within the argument, if that is a list.
  at::Tensor values;
  rules::Range range;
  int64_t axis = 0;
  bool is_silent = false;  // The kernel would not raise an error.
};

// This does not need the GIL.
std::vector<Bound> bounds_of(const Call& call);

// Records whether label 0 ever occurs, to detect labels that count from 1.
void count_labels(const Bound& bound);
// Returns false once label 0 has been known for many calls in a row. This does not need the GIL.
bool are_labels_counted();

// `seen` describes `bound.values` as the operator saw them. This synchronizes with the device.
std::optional<Diagnosis> check_bound(const Operation& operation, const Bound& bound, const Operand& seen,
                                     const CallSite& site);

}  // namespace candor::guard
