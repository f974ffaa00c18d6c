#pragma once

#include "recipes/segment/samples/sample.h"

namespace candor::segment {

// Both throw what reading throws.
Facts facts_of_image(const Source& source);
Facts facts_of_mask(const Source& source, std::optional<double> threshold);

}  // namespace candor::segment
