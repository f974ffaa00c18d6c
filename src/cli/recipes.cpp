#include "cli/recipes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "cli/program.h"
#include "config/config_file.h"
#include "diag/phrases.h"
#include "engine/run_folder.h"
#include "recipes/caffe/recipe.h"
#include "recipes/chat/recipe.h"
#include "recipes/detect/recipe.h"
#include "recipes/segment/recipe.h"
#include "recipes/video/recipe.h"

namespace candor::cli {
namespace {

std::vector<const Recipe*>& recipe_table() {
  static std::vector table = {&video::recipe(), &segment::recipe(), &chat::recipe(), &caffe::recipe(),
                              &detect::recipe()};
  return table;
}

}  // namespace

std::span<const Recipe* const> recipes() { return recipe_table(); }

int run_program(int argc, char** argv, const std::vector<const Recipe*>& own_recipes) {
  for (const Recipe* recipe : own_recipes) {
    if (find_recipe(recipe->name()) != nullptr) throw std::logic_error("two recipes are named " + recipe->name());
    recipe_table().push_back(recipe);
  }
  return run_program(argc, argv);
}

const Recipe* find_recipe(std::string_view name) {
  const auto found = std::ranges::find_if(recipes(), [&](const Recipe* recipe) { return recipe->name() == name; });
  return found == recipes().end() ? nullptr : *found;
}

const Recipe* recipe_meant_by(const std::string& word) {
  if (const Recipe* recipe = find_recipe(word)) return recipe;
  try {
    return find_recipe(stored_recipe(RunPaths{word}.config()));
  } catch (const Fault&) {
    return nullptr;  // the command itself will name the fault
  }
}

const Recipe& recipe_named(std::string_view name, std::string_view sought) {
  if (const Recipe* recipe = find_recipe(name)) return *recipe;
  std::vector<std::string> names;
  for (const Recipe* recipe : recipes()) names.push_back(recipe->name());
  const auto similar = closest(name, names);
  throw Fault({.code = Code::Usage,
               .message = name.empty() || name.starts_with('-') ? "the command needs a recipe, before its flags"
                                                                : fmt::format("there is no {} '{}'", sought, name),
               .fix = similar ? fmt::format("did you mean '{}'?", *similar)
                              : fmt::format("name one of: {}", fmt::join(names, ", "))});
}

}  // namespace candor::cli
