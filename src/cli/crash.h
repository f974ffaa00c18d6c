#pragma once

namespace candor::cli {

// Installs the crash handlers. A crash then exits with status 1 and a finding that says what the thread was doing:
// out-of-memory if memory is exhausted, and otherwise internal-error.
void report_crashes(bool as_json);

}  // namespace candor::cli
