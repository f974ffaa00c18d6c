#pragma once

#include <span>

#include "recipes/video/clips.h"

namespace candor::video {

// Warns of clips that are there twice, of those whose copies disagree on the label, and of what training shares
// with validation or testing: a clip, its frames, or the video that it was cut from.
void check_overlaps(const Clips& clips, std::span<const Sourced<std::string>> classes, Findings& findings);

}  // namespace candor::video
