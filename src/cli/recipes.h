#pragma once

#include <span>
#include <string_view>

#include "engine/recipe.h"

namespace candor::cli {

std::span<const Recipe* const> recipes();

// Null if there is none of that name.
const Recipe* find_recipe(std::string_view name);
// The recipe of that name, or that of the run in that folder. Null if it is neither.
const Recipe* recipe_meant_by(const std::string& word);
// Throws Fault: usage. `sought` is all that the word could have named.
const Recipe& recipe_named(std::string_view name, std::string_view sought = "recipe");

}  // namespace candor::cli
