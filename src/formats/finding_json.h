#pragma once

#include "diag/finding.h"
#include "formats/json_fwd.h"

namespace candor {

// Returns a finding as --json prints it. Keys that do not apply are left out.
Json finding_json(const Finding& finding);
Json findings_json(const Findings& findings);

// The inverse of finding_json(). Throws if `stored` is not a finding.
Finding finding_from_json(const Json& stored);

}  // namespace candor
