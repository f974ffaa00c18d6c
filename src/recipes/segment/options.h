#pragma once

#include "config/config.h"
#include "diag/finding.h"
#include "recipes/segment/spec.h"

namespace candor::segment {

const OptionTable& options();
void translate(Config& config, Findings& findings);

// Whether a flag on the command line is spelt as in the Torch7 scripts, whose defaults then apply.
bool is_old_command(const Config& config);

// Throws Fault: usage.
Extent size_flag(const Config& config);

}  // namespace candor::segment
