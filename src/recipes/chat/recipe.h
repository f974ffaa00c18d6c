#pragma once

#include "engine/recipe.h"

namespace candor::chat {

const Recipe& recipe();

// The functions of that row, which Recipe describes.
std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
std::optional<Trained> import_weights(const Request& request);
std::optional<Scoring> prepare_scoring(const Request& request, const Json& stored_spec);
Demo write_demo(const Path& folder);

}  // namespace candor::chat
