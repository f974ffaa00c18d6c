#include "cli/recipes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "recipes/caffe/recipe.h"
#include "recipes/chat/recipe.h"
#include "recipes/detect/recipe.h"
#include "recipes/segment/recipe.h"
#include "recipes/video/recipe.h"

namespace candor::cli {

std::span<const Recipe* const> recipes() {
  static const std::array table = {&video::recipe(), &segment::recipe(), &chat::recipe(), &caffe::recipe(),
                                   &detect::recipe()};
  return table;
}

const Recipe* find_recipe(std::string_view name) {
  const auto found = std::ranges::find_if(recipes(), [&](const Recipe* recipe) { return recipe->name() == name; });
  return found == recipes().end() ? nullptr : *found;
}

const Recipe& recipe_named(std::string_view name) {
  if (const Recipe* recipe = find_recipe(name)) return *recipe;
  std::vector<std::string> names;
  for (const Recipe* recipe : recipes()) names.push_back(recipe->name());
  throw Fault({.code = Code::Usage,
               .message = name.empty() || name.starts_with('-') ? "the command needs a recipe, before its flags"
                                                                : fmt::format("there is no recipe '{}'", name),
               .fix = fmt::format("name one of: {}", fmt::join(names, ", "))});
}

}  // namespace candor::cli
