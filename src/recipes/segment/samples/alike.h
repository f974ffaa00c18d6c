#pragma once

#include <functional>

#include "recipes/segment/samples/sample.h"

namespace candor::segment {

// `first` comes before `second` among the samples. `distance` is twice what their sketches' correlation lacks of 1.
using AlikeVisitor = std::function<void(const Sample& first, const Sample& second, float distance)>;

// Shows, once or twice, each pair of images whose sketches have a correlation of 0.99 or more. So that the time does
// not grow with the square of their number, each is compared with 2048 of its neighbours at most.
// Throws Fault: interrupted.
void for_each_alike(const Samples& samples, const AlikeVisitor& visit);

}  // namespace candor::segment
