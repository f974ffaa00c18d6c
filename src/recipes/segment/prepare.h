#pragma once

#include "engine/recipe.h"

// The parts of the Recipe that read data or weights.
namespace candor::segment {

std::optional<Job> prepare(const Request& request, const Json* resumed_spec);

std::optional<Trained> import_weights(const Request& request, std::string_view option);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored);
Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs);

}  // namespace candor::segment
