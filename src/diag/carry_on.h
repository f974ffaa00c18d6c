#pragma once

#include <optional>
#include <type_traits>

#include "diag/finding.h"

namespace candor {

// Returns the result of `work`. If it throws a Fault, adds that to `findings` and returns nullopt, so that the check
// can go on. An interruption, or a fault that stopped another rank, is rethrown.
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
