#pragma once

#include "engine/recipe.h"
#include "recipes/video/clips.h"
#include "recipes/video/defaults.h"
#include "recipes/video/spec.h"

namespace candor::video {

// A few windows spread over each video, for the validation after an epoch.
std::shared_ptr<const ValidationSet> spread_windows(Clips clips, const Spec& spec, const Config& config,
                                                    Generation generation);

// Windows over the whole of each video: the papers' measure. Its evaluation has `predictions` and, if a name is
// given, a file of results as the old tool wrote it.
std::shared_ptr<const ValidationSet> sliding_windows(Clips clips, const Spec& spec, const Config& config,
                                                     const std::string& results_file);

}  // namespace candor::video
