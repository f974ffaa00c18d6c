#pragma once

#include "engine/recipe.h"

namespace candor::detect {

const Recipe& recipe();
std::optional<Job> prepare(const Request& request, const Json* resumed_spec);
Demo write_demo(const Path& folder);

}  // namespace candor::detect
