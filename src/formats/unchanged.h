#pragma once

#include <functional>
#include <string_view>

#include "formats/files.h"

// Notices a file of samples that is altered under a run, for the price of a stat().
namespace candor {

// What happens to files from now on is after their check.
void note_start_of_check();

// Throws Fault: sample-changed, if the file has gone or was altered since. A file that was touched passes if
// `is_as_checked` says so, which is asked once for each `part` and each change. Any thread may call it.
void require_unchanged(const Path& file, const std::function<bool()>& is_as_checked = {}, std::string_view part = {});

}  // namespace candor
