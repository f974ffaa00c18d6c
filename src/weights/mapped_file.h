#pragma once

#include "formats/files.h"
#include "weights/bytes.h"

namespace candor::weights {

// Throws Fault: file-missing or file-unreadable; and Malformed for a pipe or a device.
SharedBytes map_file(const Path& path);

// Throws Fault: file-malformed.
[[noreturn]] void throw_malformed(const Path& path, const Malformed& malformed);

}  // namespace candor::weights
