#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/recipes.h"
#include "config/flags.h"

namespace candor::cli {

std::string recipe_help(Words words) {
  if (const Recipe* recipe = words.empty() ? nullptr : find_recipe(words.front())) {
    return fmt::format("{}: {}\n\n{}", recipe->name(), recipe->summary(), flags_help(recipe->options()));
  }
  std::string help = "recipes (`candor train RECIPE --help` lists the flags of one):\n";
  for (const Recipe* recipe : recipes()) help += fmt::format("  {:<8} {}\n", recipe->name(), recipe->summary());
  return help;
}

}  // namespace candor::cli
