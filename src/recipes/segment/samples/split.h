#pragma once

#include "config/config.h"
#include "diag/finding.h"
#include "recipes/segment/samples/sample.h"

namespace candor::segment {

// The samples of one group are not independent: a patient's or, with no patient, the copies of one image.
std::string group_of(const Sample& sample);

// Whether folders say which samples are for validation.
bool names_a_split(const Samples& samples);

// Gives each sample a side: by its folder, else by --fold, else by --val-fraction. Then drops those that --no-val,
// --train-size and --val-size leave out.
void split(Samples& samples, const Config& config, Findings& findings);

Samples on_side(const Samples& samples, Side side);

}  // namespace candor::segment
