#include "cli/recipes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "cli/commands.h"
#include "config/config_file.h"
#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/run/run_folder.h"
#include "recipes/caffe/recipe.h"
#include "recipes/chat/recipe.h"
#include "recipes/classify/recipe.h"
#include "recipes/detect/recipe.h"
#include "recipes/segment/recipe.h"
#include "recipes/video/recipe.h"

namespace candor::cli {
namespace {

std::vector<const Recipe*>& recipe_table() {
  static std::vector table = {&video::recipe(), &segment::recipe(), &chat::recipe(),
                              &caffe::recipe(), &detect::recipe(),  &classify::recipe()};
  return table;
}

std::string example_line(const Recipe& recipe) {
  if (recipe.example.empty()) return fmt::format("candor demo {}", recipe.name);
  return fmt::format("candor train {} {} --out runs/mine", recipe.name, recipe.example);
}

}  // namespace

std::span<const Recipe* const> recipes() { return recipe_table(); }

void add_recipe(const Recipe& recipe) {
  if (find_recipe(recipe.name) != nullptr) throw std::logic_error("two recipes are named " + recipe.name);
  recipe_table().push_back(&recipe);
}

const Recipe* find_recipe(std::string_view name) {
  const auto found = std::ranges::find_if(recipes(), [&](const Recipe* recipe) { return recipe->name == name; });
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
  for (const Recipe* recipe : recipes()) names.push_back(recipe->name);
  const auto similar = closest(name, names);
  throw Fault({.code = Code::Usage,
               .message = name.empty() || name.starts_with('-') ? "the command needs a recipe, before its flags"
                                                                : fmt::format("there is no {} '{}'", sought, name),
               .fix = similar ? fmt::format("did you mean '{}'?", *similar)
                              : fmt::format("name one of: {}", fmt::join(names, ", "))});
}

std::string recipe_help(Words words) {
  if (const Recipe* recipe = words.empty() ? nullptr : recipe_meant_by(words.front())) {
    return fmt::format("{}: {}\n\nexample:\n  {}\n\nflags:\n{}", recipe->name, recipe->summary, example_line(*recipe),
                       flags_help(recipe->options));
  }
  std::string help = "recipes (`candor train RECIPE --help` lists the flags of one):\n";
  for (const Recipe* recipe : recipes())
    help += fmt::format("  {:<8} {}\n  {:<8} {}\n", recipe->name, recipe->summary, "", example_line(*recipe));
  return help;
}

}  // namespace candor::cli
