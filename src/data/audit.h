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
  // Returns a cache key that changes whenever inspect()'s result might, or an empty string if there is no such key.
  std::function<std::string(int64_t index)> stamp;
  // Decodes the whole sample, and returns the facts to cache. Throws Fault.
  std::function<Json(int64_t index)> inspect;
};

// Inspects the samples that are not cached, in parallel. A bad sample gets a finding and no result. All ranks must call
// it, and they share the work. Throws Fault: interrupted.
std::vector<std::optional<Json>> audit(const AuditPlan& plan, int threads, bool skip_bad, Findings& findings);

// Adds the sample's name to a finding. A decoder knows which file is bad, but not which sample it belongs to.
Finding naming_sample(Finding finding, const Origin& sample);

}  // namespace candor
