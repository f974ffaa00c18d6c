#pragma once

#include <span>
#include <string_view>

#include "engine/recipe.h"

namespace candor::cli {

std::span<const Recipe* const> recipes();
// Throws std::logic_error if the name is taken.
void add_recipe(const Recipe& recipe);

// Returns null if there is no recipe of that name.
const Recipe* find_recipe(std::string_view name);
// Returns the recipe that `word` names, or the recipe of the run in that folder. Returns null if it is neither.
const Recipe* recipe_meant_by(const std::string& word);
// Throws Fault: usage. `sought` lists what the word could have named, for the message.
const Recipe& recipe_named(std::string_view name, std::string_view sought = "recipe");

}  // namespace candor::cli
