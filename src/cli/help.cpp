#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/recipes.h"
#include "config/flags.h"

namespace candor::cli {
namespace {

std::string example_line(const Recipe& recipe) {
  if (recipe.example().empty()) return fmt::format("candor demo {}", recipe.name());
  return fmt::format("candor train {} {} --out runs/mine", recipe.name(), recipe.example());
}

}  // namespace

std::string recipe_help(Words words) {
  if (const Recipe* recipe = words.empty() ? nullptr : recipe_meant_by(words.front())) {
    return fmt::format("{}: {}\n\nexample:\n  {}\n\nflags:\n{}", recipe->name(), recipe->summary(),
                       example_line(*recipe), flags_help(recipe->options()));
  }
  std::string help = "recipes (`candor train RECIPE --help` lists the flags of one):\n";
  for (const Recipe* recipe : recipes())
    help += fmt::format("  {:<8} {}\n  {:<8} {}\n", recipe->name(), recipe->summary(), "", example_line(*recipe));
  return help;
}

}  // namespace candor::cli
