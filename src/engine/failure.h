#pragma once

#include <exception>
#include <optional>
#include <string>

#include "diag/finding.h"

namespace candor {

// Turns any exception into a finding: a Fault's own finding, out-of-memory, or else an internal error.
Finding finding_for(const std::exception& error);

// Whether even a small allocation fails. Safe in a signal handler.
bool is_memory_exhausted();
Finding out_of_memory(const std::string& cause);

// The finding for a bug in candor or in a library. `cause` is what failed.
Finding internal_error(const std::string& cause);

// Returns a warning if standard output or standard error is a pipe whose reader has gone.
std::optional<Finding> closed_output();

// Returns why memory ran out, or nullopt if `error` is of another kind.
std::optional<std::string> out_of_memory_reason(const std::exception& error);

}  // namespace candor
