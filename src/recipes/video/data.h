#pragma once

#include "engine/recipe.h"
#include "recipes/video/defaults.h"
#include "recipes/video/model.h"
#include "tasks/classify/jobs.h"

namespace candor::video {

// Turns the flags into a clip source, an augmentation and scoring plans.

// Throws Fault: usage, if no flag names the data.
ClipSource clip_source(const Config& config, bool flow);
SampleDrawer clip_drawer(const Config& config);
// The split that --inference-subset names.
Split inference_split(const Config& config);

Augmentation augmentation_of(const Config& config, Generation generation);
// Spreads `count` windows over each video, for the validation after an epoch.
ScoringPlan spread_windows(const ClipShape& shape, int64_t count, const Config& config, Generation generation);
// Slides windows over the whole of each video, as the papers do. If `results_file` is not empty, the evaluation
// includes a file of that name, with the results in the old tool's format.
ScoringPlan sliding_windows(const ClipShape& shape, const Config& config, const std::string& results_file);

}  // namespace candor::video
