#pragma once

#include "config/config.h"
#include "diag/finding.h"

// py-R-FCN's flags and files, as candor's own flags. All of these may throw Fault.
namespace candor::detect {

void translate(Config& config, Findings& findings);

// Whether it has a flag that only the old scripts have. Their defaults then apply.
bool is_old_command(const Config& config);

// --cfg and --set.
void take_old_keys(Config& config, Findings& findings);
// --solver and --def.
void take_old_prototxts(Config& config, Findings& findings);

}  // namespace candor::detect
