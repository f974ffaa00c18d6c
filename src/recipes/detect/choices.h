#pragma once

#include "recipes/detect/data.h"
#include "recipes/detect/pretrained.h"

namespace candor::detect {

// The length of the run, its batch and its optimizer, where no flag gives them.
void choose_defaults(Config& config, int64_t images, bool on_gpu, Findings& findings);

// `start` holds the weights that training starts from, if any.
Spec choose_spec(const Data& data, const Pretrained* start, const Config& config, Findings& findings);

// Raises the limits on proposals and detections that no flag sets, to twice the most objects that an image has.
void fit_limits(Spec& spec, std::initializer_list<const Listing*> sets, const Config& config, Findings& findings);

}  // namespace candor::detect
