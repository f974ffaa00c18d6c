#pragma once

#include "recipes/video/pretrained.h"

namespace candor::video {

// The model that the flags and the weights (which may be null) describe between them, but for its outputs and
// classes. A flag that the weights contradict is an error. Nothing if there is no such model.
std::optional<Spec> choose_spec(const Config& config, Generation generation, const Pretrained* weights,
                                Findings& findings);

// "resnet-18 with shortcut B".
std::string model_name(const Architecture& net);

}  // namespace candor::video
