#pragma once

#include "config/config.h"
#include "diag/finding.h"
#include "engine/machine.h"
#include "formats/json.h"

namespace candor::doctor {

// Verifies ops::kernel_cases() in the side process, and returns how many shapes of each kernel were tried. It reads
// --seed and --kernel. Throws Fault: usage or interrupted.
Json try_kernels(const Machine& machine, const Config& config, Findings& findings);

}  // namespace candor::doctor
