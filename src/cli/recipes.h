#pragma once

#include <span>
#include <string>

#include "engine/recipe.h"

namespace candor::cli {

std::span<const Recipe* const> recipes();

// Null if there is none of that name.
const Recipe* find_recipe(const std::string& name);
// Throws Fault: usage.
const Recipe& recipe_named(const std::string& name);

}  // namespace candor::cli
