#pragma once

#include "data/masks/sample.h"
#include "diag/finding.h"

namespace candor::segment {

struct InspectionSettings {
  std::string scope;  // names the data set
  std::optional<double> mask_threshold;
  int threads = 1;
  bool skip_bad = false;
};

// Decodes every image and mask, and fills in their facts. A sample is reported and dropped if it is damaged, not
// finite, swapped or of two sizes, or if its mask's values are not class labels. Throws Fault: interrupted.
Samples inspect(Samples listed, const InspectionSettings& settings, Findings& findings);

// These decode a file and return its facts. Both throw what reading throws.
Facts facts_of_image(const Source& source);
Facts facts_of_mask(const Source& source, std::optional<double> threshold);

}  // namespace candor::segment
