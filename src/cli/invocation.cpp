#include "cli/invocation.h"

#include <fmt/format.h>

#include "cli/recipes.h"
#include "config/config_file.h"
#include "config/flags.h"

namespace candor::cli {

std::optional<Invocation> read_invocation(const Recipe& recipe, Words flags, Findings& findings) {
  Invocation invocation{recipe, Config(recipe.options())};
  Config& config = invocation.config;
  invocation.arguments = read_flags(flags, config, findings);
  if (config.has("config")) config.fill_from(read_config_file(config.text("config"), config.table(), findings));
  if (findings.has_errors()) return std::nullopt;
  recipe.translate(config);
  note_idle_flags(config, findings);
  return invocation;
}

void refuse_extra_arguments(const Invocation& invocation, size_t most) {
  if (invocation.arguments.size() <= most) return;
  throw usage_fault(fmt::format("'{}' belongs to no flag", invocation.arguments[most]),
                    "put its flag before it, and quotes around a path with spaces");
}

std::string recipe_help(Words words) {
  if (const Recipe* recipe = words.empty() ? nullptr : find_recipe(words.front())) {
    return fmt::format("{}: {}\n\n{}", recipe->name(), recipe->summary(), flags_help(recipe->options()));
  }
  std::string help = "recipes (`candor train RECIPE --help` lists the flags of one):\n";
  for (const Recipe* recipe : recipes()) help += fmt::format("  {:<8} {}\n", recipe->name(), recipe->summary());
  return help;
}

}  // namespace candor::cli
