#pragma once

#include <optional>
#include <type_traits>

#include "diag/finding.h"

namespace candor {

// What `work` returns, or nothing once its Fault is among the findings, so that the check can go on to other faults.
// Throws Fault: interrupted, and what has stopped another rank.
template <class Work>
std::optional<std::invoke_result_t<Work>> carry_on(Findings& findings, const Work& work) {
  try {
    return work();
  } catch (const Fault& fault) {
    const Finding& finding = fault.finding();
    if (finding.code == Code::Interrupted || finding.code == Code::RankLost || finding.where.rank >= 0) throw;
    findings.add(finding);
    return std::nullopt;
  }
}

}  // namespace candor
