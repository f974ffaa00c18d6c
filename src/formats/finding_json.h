#pragma once

#include "diag/finding.h"
#include "formats/json_fwd.h"

namespace candor {

// As --json prints it. Keys that do not apply are left out.
Json finding_json(const Finding& finding);
Json findings_json(const Findings& findings);

// The reverse of finding_json(). Throws if `stored` is not one.
Finding finding_from_json(const Json& stored);

}  // namespace candor
