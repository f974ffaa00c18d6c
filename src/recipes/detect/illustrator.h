#pragma once

#include "engine/recipe.h"
#include "recipes/detect/spec.h"

namespace candor::detect {

const Illustrator& box_illustrator();

// For Job::exhibits.
Json balance_of(const Samples& training, const Samples& validation, const Spec& spec);

}  // namespace candor::detect
