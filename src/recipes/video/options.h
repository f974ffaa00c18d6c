#pragma once

#include "config/config.h"
#include "diag/finding.h"

namespace candor::video {

const OptionTable& options();

// Joins --root-path before the other paths, and gives --no-train the weights that the old flags name.
// A --resume-path into the very run that --out names means --resume.
void translate(Config& config, Findings& findings);

}  // namespace candor::video
