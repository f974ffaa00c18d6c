#pragma once

#include "config/config.h"
#include "engine/evaluation.h"

namespace candor::video {

// opts.json, train.log, train_batch.log and val.log, as 3D-ResNets-PyTorch writes them.
Files old_logs(const Config& config);

}  // namespace candor::video
