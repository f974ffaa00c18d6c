#pragma once

#include "recipes/video/pretrained.h"

namespace candor::video {

// Builds the spec from the flags and the weights (which may be null), except for its outputs and classes. A flag that
// contradicts the weights is an error. Returns nullopt if there is no such model.
std::optional<Spec> choose_spec(const Config& config, Generation generation, const Pretrained* weights,
                                Findings& findings);

// Returns a name such as "resnet-18 with shortcut B".
std::string model_name(const Architecture& net);

}  // namespace candor::video
