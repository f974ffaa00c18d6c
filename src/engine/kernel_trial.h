#pragma once

#include "engine/machine.h"
#include "ops/kernel.h"

namespace candor {

constexpr const char* kHangs = "it hangs";

// ops::fault_of() in the side process, so that a crash or a hang is a fault like any other, and a kernel that writes
// past its buffers harms nothing. Throws std::bad_alloc, or Fault: interrupted.
std::string fault_in_side_process(const ops::Call& call, ops::Route route, const Machine& machine);

}  // namespace candor
