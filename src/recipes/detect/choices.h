#pragma once

#include "data/boxes/gather.h"
#include "recipes/detect/pretrained.h"

namespace candor::detect {

// Chooses the number of epochs, the batch size and the optimizer, unless flags give them.
void choose_defaults(Config& config, int64_t images, bool on_gpu, Findings& findings);

// `start` holds the weights that training starts from, if any.
Spec choose_spec(const BoxData& data, const Pretrained* start, const Config& config, Findings& findings);

// Raises the limits on proposals and detections that no flag sets, to twice the most objects that an image has.
void fit_limits(Spec& spec, std::initializer_list<const Listing*> sets, const Config& config, Findings& findings);

}  // namespace candor::detect
