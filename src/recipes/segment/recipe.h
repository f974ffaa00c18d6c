#pragma once

#include "engine/recipe.h"

namespace candor::segment {

const Recipe& recipe();

// These implement the Recipe's functions of the same names.
std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
std::optional<Trained> import_weights(const Request& request);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored);
Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs);
Demo write_demo(const Path& folder);

}  // namespace candor::segment
