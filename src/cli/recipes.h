#pragma once

#include <span>
#include <string_view>

#include "engine/recipe.h"

namespace candor::cli {

std::span<const Recipe* const> recipes();

// Null if there is none of that name.
const Recipe* find_recipe(std::string_view name);
// Throws Fault: usage.
const Recipe& recipe_named(std::string_view name);

}  // namespace candor::cli
