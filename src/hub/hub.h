#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "diag/origin.h"
#include "formats/files.h"

namespace candor::hub {

// `total_bytes` is 0 while unknown. What it throws ends the download, and reaches the caller.
using DownloadProgress = std::function<void(int64_t bytes, int64_t total_bytes)>;

// Reads a file, and throws Fault if it is not what it should be. Such a download is not kept.
using FileReader = std::function<void(const Path& file)>;

// The file that a flag names: the path itself, or for hf:OWNER/NAME[/FILE] that model's weights on the
// Hugging Face hub, downloaded once. It calls `read` on it, or on the download before that gets its name.
// Throws Fault: download-failed, feature-missing or write-failed.
Path local_weights(const Sourced<std::string>& name, const DownloadProgress& progress, const FileReader& read = {});

// The same for the config.json that goes with those `weights`. It does not call `read` if the model has none.
void local_config(const Sourced<std::string>& name, const Path& weights, const DownloadProgress& progress,
                  const FileReader& read);

}  // namespace candor::hub
