#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "diag/origin.h"
#include "formats/files.h"

namespace candor::hub {

// `total_bytes` is 0 while unknown. What it throws ends the download, and reaches the caller.
using DownloadProgress = std::function<void(int64_t bytes, int64_t total_bytes)>;

// The file that a flag names: the path itself, or for hf:OWNER/NAME[/FILE] that model's weights on the
// Hugging Face hub, downloaded once. Throws Fault: download-failed, feature-missing or write-failed.
Path local_weights(const Sourced<std::string>& name, const DownloadProgress& progress);

}  // namespace candor::hub
