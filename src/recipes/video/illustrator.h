#pragma once

#include "engine/recipe.h"
#include "recipes/video/clips.h"
#include "recipes/video/spec.h"

namespace candor::video {

const Illustrator& clip_illustrator();

// For Job::exhibits.
Json balance_of(const Clips& training, const Clips& validation, const Spec& spec);

}  // namespace candor::video
