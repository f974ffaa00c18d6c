#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "diag/origin.h"
#include "formats/files.h"

namespace candor::hub {

// `total_bytes` is 0 while it is unknown. An exception from this callback cancels the download and is rethrown.
using DownloadProgress = std::function<void(int64_t bytes, int64_t total_bytes)>;

// Reads a file, and throws Fault if it is invalid. An invalid download is discarded.
using FileReader = std::function<void(const Path& file)>;

// Returns the local path of the weights that a flag names. For hf:OWNER/NAME[/FILE], they are downloaded once from the
// Hugging Face hub and cached. `read` is called on the file, and for a new download before it enters the cache.
// Throws Fault: download-failed, feature-missing or write-failed.
Path local_weights(const Sourced<std::string>& name, const DownloadProgress& progress, const FileReader& read = {});

// Finds or downloads the config.json that belongs to `weights`, and calls `read` on it if the model has one.
void local_config(const Sourced<std::string>& name, const Path& weights, const DownloadProgress& progress,
                  const FileReader& read);

}  // namespace candor::hub
