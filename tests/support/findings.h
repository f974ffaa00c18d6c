#pragma once

#include <ostream>
#include <stdexcept>
#include <vector>

#include "diag/catalogue.h"
#include "diag/finding.h"

namespace candor {

inline std::ostream& operator<<(std::ostream& out, Code code) { return out << entry_of(code).name; }

inline std::vector<Code> codes(const Findings& findings) {
  std::vector<Code> result;
  for (const Finding& finding : findings.all()) result.push_back(finding.code);
  return result;
}

// The finding that `action` throws.
template <class Action>
Finding fault_of(const Action& action) {
  try {
    action();
  } catch (const Fault& fault) {
    return fault.finding();
  }
  throw std::logic_error("no Fault was thrown");
}

}  // namespace candor
