#pragma once

#include <exception>
#include <optional>
#include <string>

#include "diag/finding.h"

namespace candor {

// What any exception means to the user: a Fault's own finding, out-of-memory, or else a fault of candor's.
Finding finding_for(const std::exception& error);

// Whether the system refuses even a little more memory. Safe in a signal handler.
bool is_memory_exhausted();
Finding out_of_memory(const std::string& cause);

// `cause` is what failed.
Finding internal_error(const std::string& cause);

// A warning if standard output or standard error is a pipe that nobody reads any more.
std::optional<Finding> closed_output();

// Why memory ran out, or nothing if `error` is of another kind.
std::optional<std::string> out_of_memory_reason(const std::exception& error);

}  // namespace candor
