#pragma once

#include "diag/finding.h"
#include "recipes/segment/samples/masks.h"

namespace candor::segment {

// Renames the values of masks whose meaning only the whole data set shows: one-hot planes, and palettes whose order
// differs from file to file. `known` is the legend of a model that is scored or resumed, or null.
void reconcile_values(Samples& samples, const Legend* known, Findings& findings);

// The value that the masks' files declare for pixels with no label, if they agree on one that is no class.
std::optional<int32_t> declared_ignored_value(const Samples& samples, Findings& findings);

}  // namespace candor::segment
