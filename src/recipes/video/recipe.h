#pragma once

#include "engine/recipe.h"

namespace candor::video {

const Recipe& recipe();
std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
Demo write_demo(const Path& folder);

// Returns opts.json, train.log, train_batch.log and val.log, as 3D-ResNets-PyTorch writes them.
Files old_logs(const Config& config);

}  // namespace candor::video
