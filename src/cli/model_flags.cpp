#include "cli/model_flags.h"

#include "cli/recipes.h"
#include "config/config_file.h"
#include "engine/checkpoint.h"
#include "engine/run_folder.h"

namespace candor::cli {
namespace {

// A run's flags stand behind those that are typed, as choices that may be overruled.
void take_run_flags(const RunPaths& run, Config& config, Findings& findings) {
  if (stored_recipe(run.config()).empty()) return;
  const Config stored = read_config_file(run.config(), config.table(), findings);
  for (const auto& [name, entry] : stored.entries()) {
    if (name != "device" && name != "threads")
      config.choose(name, entry.value);  // those suited the machine that trained
  }
}

}  // namespace

std::optional<Invocation> read_model_flags(Words words, Console& console) {
  if (words.empty() || words.front().starts_with('-')) {
    throw usage_fault("the command needs a run folder, before its flags", "name one, or a recipe and --weights FILE");
  }
  const RunPaths run{words.front()};
  const Recipe* recipe = find_recipe(words.front());
  const bool is_run = recipe == nullptr || std::filesystem::exists(run.checkpoints());
  if (recipe == nullptr) {
    const Path model = run.model();
    const std::string name = stored_recipe(run.config());
    recipe = &recipe_named(name.empty() ? view_checkpoint(model).header.recipe : name);
  }
  auto invocation = read_invocation(*recipe, words.subspan(1), console.findings);
  if (!invocation) return std::nullopt;
  Config& config = invocation->config;
  if (is_run) {
    take_run_flags(run, config, console.findings);
    config.choose("weights", run.folder.string());
  }
  if (!config.has("weights"))
    throw usage_fault("a recipe needs weights to apply", "pass --weights FILE, or name a run folder in its place");
  return invocation;
}

}  // namespace candor::cli
