#pragma once

#include "engine/recipe.h"

// The recipe's functions, as engine/recipe.h describes them.
namespace candor::detect {

std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
std::optional<Trained> import_weights(const Request& request, std::string_view option);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored);
Predictions predict(const Request& request, const Json& stored, const Model& model, const nn::StepContext& context,
                    std::span<const std::string> inputs);
Demo write_demo(const Path& folder);

}  // namespace candor::detect
