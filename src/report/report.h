#pragma once

#include "formats/files.h"
#include "formats/json_fwd.h"

namespace candor::report {

// Writes RUN/report.html from RUN/summary.json and RUN/metrics.jsonl, and returns its path.
// Throws Fault: file-missing, file-malformed, format-too-new or write-failed.
Path write_report(const Path& run);

// The same page for a check, which has no folder of its own to read. Throws Fault: write-failed.
void write_check_page(const Path& page, const Json& summary);
bool is_check_page(const Path& page);

}  // namespace candor::report
