#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "diag/finding.h"
#include "formats/json.h"

namespace candor {

// How to examine a recipe's samples. Any thread may call the functions.
struct AuditPlan {
  std::string scope;  // names the data set, so that each has a cache of its own
  int64_t count = 0;
  std::function<Origin(int64_t index)> origin;
  // Changes whenever inspect()'s result might. Empty if that can't be promised.
  std::function<std::string(int64_t index)> stamp;
  // Decodes the whole sample, and returns what it learnt. Throws Fault.
  std::function<Json(int64_t index)> inspect;
};

// Inspects in parallel each sample that is not in the cache. A sample at fault gets a finding and no result.
// All ranks must call it, and share the work. Throws Fault: interrupted.
std::vector<std::optional<Json>> audit(const AuditPlan& plan, int threads, bool skip_bad, Findings& findings);

// A reader knows the file at fault, but not the sample that it belongs to.
Finding naming_sample(Finding finding, const Origin& sample);

}  // namespace candor
