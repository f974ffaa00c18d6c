#pragma once

#include "config/config.h"

namespace candor::video {

const OptionTable& options();

// Joins --root-path before the other paths, and gives --no-train the weights that the old flags name.
void translate(Config& config);

}  // namespace candor::video
