#pragma once

#include "formats/files.h"

namespace candor::report {

// Writes RUN/report.html from RUN/summary.json and RUN/metrics.jsonl, and returns its path.
// Throws Fault: file-missing, file-malformed, format-too-new or write-failed.
Path write_report(const Path& run);

}  // namespace candor::report
