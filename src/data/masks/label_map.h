#pragma once

#include "config/config.h"
#include "data/masks/masks.h"
#include "diag/finding.h"

namespace candor::segment {

// Returns a label map with only --mask-threshold, --ignore-value and --mask-values applied. Throws Fault: usage.
LabelMap label_map_of_flags(const Config& config);

// If the label map has no values, chooses them from the masks. `classes` is the number of classes, if that is fixed.
void choose_values(LabelMap& label_map, const Samples& samples, const std::optional<Sourced<int64_t>>& classes,
                   Findings& findings);

// Whether every value in the masks has a class, or is ignored.
bool covers(const LabelMap& label_map, const Samples& samples);

// Drops the samples whose mask holds a value with no class. `outputs` is where the number of classes comes from.
void drop_unknown_values(Samples& samples, const LabelMap& label_map, const Origin& outputs, bool skip_bad,
                         Findings& findings);

// Remaps the mask values that only the whole dataset can explain: one-hot planes, and palettes whose order differs
// between files. `known` is the label map of a model that is scored or resumed, or null.
void reconcile_values(Samples& samples, const LabelMap* known, Findings& findings);

// Returns the no-data value that the mask files declare, if they agree on one and it is not a class.
std::optional<int32_t> declared_ignored_value(const Samples& samples, Findings& findings);

}  // namespace candor::segment
