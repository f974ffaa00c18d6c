#pragma once

#include "engine/recipe.h"

namespace candor::video {

const Recipe& recipe();

// These implement the Recipe's functions of the same names.
std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
std::optional<Trained> import_weights(const Request& request);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored);
Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs);
Demo write_demo(const Path& folder);

// Returns opts.json, train.log, train_batch.log and val.log, as 3D-ResNets-PyTorch writes them.
Files old_logs(const Config& config);

}  // namespace candor::video
