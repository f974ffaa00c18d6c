#pragma once

#include "engine/recipe.h"

namespace candor::caffe {

// As Recipe has them. A net with nothing to learn gives no job, and is no fault unless a solver is to train it.
std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& spec);
Predictions predict(const Request& request, const Json& spec, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs);

Demo write_demo(const Path& folder);

}  // namespace candor::caffe
