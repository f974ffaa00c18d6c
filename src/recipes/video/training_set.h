#pragma once

#include "config/config.h"
#include "engine/dataset.h"
#include "recipes/video/clips.h"
#include "recipes/video/defaults.h"
#include "recipes/video/spec.h"

namespace candor::video {

// A sample is one window of a clip, cut and mirrored by one draw for all its frames, and its label.
std::shared_ptr<const Dataset> training_set(Clips clips, const Spec& spec, const Config& config, Generation generation);

// Of a set that training_set() made.
const Clips& clips_of(const Dataset& set);

}  // namespace candor::video
