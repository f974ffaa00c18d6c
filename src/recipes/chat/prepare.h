#pragma once

#include "engine/recipe.h"

// As in Recipe.
namespace candor::chat {

std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
std::optional<Trained> import_weights(const Request& request, std::string_view option);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored_spec);

}  // namespace candor::chat
