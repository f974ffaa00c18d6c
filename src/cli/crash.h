#pragma once

namespace candor::cli {

// From now on a crash ends in status 1, and in a finding that says what the thread was doing: out-of-memory if none is
// left, else internal-error.
void report_crashes(bool as_json);

}  // namespace candor::cli
