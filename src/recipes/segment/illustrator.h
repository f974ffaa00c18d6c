#pragma once

#include "engine/recipe.h"
#include "recipes/segment/spec.h"

namespace candor::segment {

const Illustrator& mask_illustrator();

// For Job::exhibits.
Json balance_of(const Samples& training, const Samples& validation, const Spec& spec);

}  // namespace candor::segment
