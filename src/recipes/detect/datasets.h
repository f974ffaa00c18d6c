#pragma once

#include "recipes/detect/answer.h"

namespace candor::detect {

// The short sides that training draws from.
std::vector<int64_t> training_scales(const Spec& spec, const Config& config);

std::shared_ptr<const Dataset> training_set(Samples samples, const Spec& spec, const Config& config);

// The spec lasts as long as the collector.
using MakeCollector = std::function<std::unique_ptr<Collector>(const Spec& spec)>;
// Images go through the model one at a time, so that no answer depends on its neighbours' sizes.
std::shared_ptr<const ValidationSet> answering_set(Samples samples, const Spec& spec, MakeCollector make_collector);

// Of a set that either of those made.
const Samples& samples_of(const Dataset& set);

}  // namespace candor::detect
