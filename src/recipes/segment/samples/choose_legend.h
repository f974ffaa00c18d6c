#pragma once

#include "config/config.h"
#include "diag/finding.h"
#include "recipes/segment/samples/masks.h"

namespace candor::segment {

constexpr int64_t kMostClasses = 1024;

// A legend with only what --mask-threshold, --ignore-value and --mask-values say. Throws Fault: usage.
Legend legend_of_flags(const Config& config);

// Completes a legend that has no values, from those in the masks. `classes` is their number, if that is fixed.
void choose_values(Legend& legend, const Samples& samples, const std::optional<Sourced<int64_t>>& classes,
                   Findings& findings);

bool covers(const Legend& legend, const Samples& samples);

// Leaves out the samples that hold a value with no class. `outputs` is where the number of classes comes from.
void drop_unknown_values(Samples& samples, const Legend& legend, const Origin& outputs, bool skip_bad,
                         Findings& findings);

}  // namespace candor::segment
