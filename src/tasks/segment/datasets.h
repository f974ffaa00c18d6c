#pragma once

#include <memory>
#include <optional>

#include "config/config.h"
#include "tasks/segment/outputs.h"

namespace candor::segment {

std::shared_ptr<const Dataset> training_set(Samples samples, const Spec& spec, const Config& config);

// Its evaluator scores the model's masks or, if there are `outputs`, writes them.
std::shared_ptr<const ValidationSet> inference_set(Samples samples, const Spec& spec, const Config& config,
                                                   int64_t views = 1, std::optional<Outputs> outputs = {});

// The number of windows that an epoch takes from an image under --tile.
int64_t windows_in(const Facts& image, Extent size);

}  // namespace candor::segment
