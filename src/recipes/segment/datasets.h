#pragma once

#include "engine/recipe.h"
#include "recipes/segment/collector.h"

namespace candor::segment {

std::shared_ptr<const Dataset> training_set(Samples samples, const Spec& spec, const Config& config);

// Each pass over it gives the model's answers to a new collector. The spec that this gets outlives it.
using MakeCollector = std::function<std::unique_ptr<Collector>(const Spec&)>;
std::shared_ptr<const ValidationSet> answering_set(Samples samples, const Spec& spec, const Config& config,
                                                   int64_t views, MakeCollector make_collector);

// Of a set that either of those made.
const Samples& samples_of(const Dataset& set);

// Both take a contiguous tensor on the CPU: of floats, and of int16.
Planes planes_of(const Tensor& tensor);
Grid grid_of(const Tensor& tensor);

}  // namespace candor::segment
