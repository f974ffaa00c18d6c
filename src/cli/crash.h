#pragma once

namespace candor::cli {

// From now on a crash ends in an internal-error finding that says what the thread was doing, and in status 1.
void report_crashes(bool as_json);

}  // namespace candor::cli
