#pragma once

#include "recipes/segment/collector.h"

namespace candor::segment {

// Added above and below in the Dice loss, in pixels, so that it is 0 where both masks are empty.
constexpr double kDiceSmoothing = 1;

// Dice and IoU for each image and class, 1 where both masks lack the class; then their means. Also the loss, as the
// model defines it. The spec must outlive the collector.
std::unique_ptr<Collector> scoreboard(const Spec& spec);

// The Dice of the best answer that gives every pixel one class.
Json baseline_of(const Samples& samples, const Spec& spec);

}  // namespace candor::segment
