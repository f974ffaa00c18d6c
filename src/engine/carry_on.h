#pragma once

#include <optional>
#include <type_traits>

#include "diag/finding.h"

namespace candor {

// What `work` returns, or nothing once its Fault is among the findings, so that the check can go on to other faults.
// Throws Fault: interrupted.
template <class Work>
std::optional<std::invoke_result_t<Work>> carry_on(Findings& findings, const Work& work) {
  try {
    return work();
  } catch (const Fault& fault) {
    if (fault.finding().code == Code::Interrupted) throw;
    findings.add(fault.finding());
    return std::nullopt;
  }
}

}  // namespace candor
