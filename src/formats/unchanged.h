#pragma once

#include <functional>
#include <string_view>

#include "formats/files.h"

// Detects a data file that is modified during a run. It costs one stat() for each check.
namespace candor {

// Records the time at which the data check starts. Only later changes count.
void note_start_of_check();

// Throws Fault: sample-changed, if the file was deleted or modified since then. A file with a newer timestamp passes if
// `is_as_checked` returns true, which is called once for each `part` and each change. It is thread-safe.
void require_unchanged(const Path& file, const std::function<bool()>& is_as_checked = {}, std::string_view part = {});

}  // namespace candor
