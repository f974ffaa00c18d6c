#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/recipes.h"
#include "commands/invocation.h"
#include "diag/progress.h"
#include "engine/options.h"
#include "engine/run/output_policy.h"
#include "engine/run/run_folder.h"
#include "ranks/placement.h"

namespace candor::cli {
namespace {

std::vector<std::string> announce(std::string_view heading, std::string_view command, const Recipe& recipe,
                                  std::vector<std::string> words, Words typed) {
  words.insert(words.begin(), recipe.name);
  words.insert(words.end(), typed.begin(), typed.end());
  say(fmt::format("\n{}\n$ candor {} {}\n", heading, command, fmt::join(words, " ")));
  return words;
}

}  // namespace

// The user's flags go to both commands, after the demo's own.
void run_demo(Words words, Console& console) {
  const bool names_recipe = !words.empty() && !words.front().starts_with('-');
  const Recipe& recipe = names_recipe ? recipe_named(words.front()) : *recipes().front();
  const Words typed = words.subspan(names_recipe ? 1 : 0);
  Findings flag_findings;
  const auto invocation = commands::read_invocation(recipe, typed, flag_findings);
  if (!invocation) {
    console.findings = flag_findings;
    return;
  }
  if (ranks::placement_from_environment("anywhere:1"))
    throw usage_fault("the demo makes its own data, which each rank of a launcher would do", "start it with --nproc");
  std::optional<ReservedFolder> reserved;
  const Path folder =
      invocation->config.has(opt::kOut) ? Path(invocation->config.value(opt::kOut)) : reserved.emplace("demo").path();
  if (!invocation->config.is_on(opt::kResume)) OutputPolicy(invocation->config).claim(folder / "data");
  Demo demo = recipe.write_demo(folder / "data");
  say(fmt::format("Made some data in {}.\n{}", (folder / "data").string(), demo.story));

  Console diagnosis(console.as_json());
  std::vector<std::string> alone =
      announce("1. The check names the fault, before any training.", "check", recipe, demo.faulty_flags, typed);
  alone.insert(alone.end(), {"--nproc", "1"});  // ranks can be started only once, so they are kept for `train`
  run_check(alone, diagnosis);
  diagnosis.show_findings();

  demo.healthy_flags.insert(demo.healthy_flags.end(), {"--out", folder.string()});
  run_train(announce("2. With the fix made, it trains.", "train", recipe, demo.healthy_flags, typed), console);
}

}  // namespace candor::cli
