#pragma once

#include "diag/finding.h"
#include "recipes/segment/samples/sample.h"

namespace candor::segment {

struct InspectionSettings {
  std::string scope;  // names the data set
  std::optional<double> mask_threshold;
  int threads = 1;
  bool skip_bad = false;
};

// Decodes every image and mask, and fills in their facts. Those at fault get a finding and are left out: damaged, not
// finite, swapped, of different sizes, or with a mask whose values are no classes. Throws Fault: interrupted.
Samples inspect(Samples listed, const InspectionSettings& settings, Findings& findings);

}  // namespace candor::segment
