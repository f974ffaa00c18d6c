#pragma once

#include "diag/finding.h"
#include "recipes/segment/samples/masks.h"

namespace candor::segment {

// Reports images that are there twice, patients on both sides of a named split, and images that are the same or nearly
// so while their masks disagree. Throws Fault: interrupted, and what reading throws.
void check_copies(const Samples& samples, const Legend& legend, Findings& findings);

}  // namespace candor::segment
