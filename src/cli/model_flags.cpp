#include "cli/model_flags.h"

#include <algorithm>

#include "cli/recipes.h"
#include "config/config_file.h"
#include "engine/checkpoint.h"
#include "engine/run_folder.h"

namespace candor::cli {
namespace {

bool names_own_inputs(const Invocation& invocation) {
  const Config& config = invocation.config;
  return !invocation.arguments.empty() || std::ranges::any_of(config.table().options, [&](const Option& option) {
    return option.type == Option::Type::File && option.role == Option::Role::Setting && config.typed(option.name);
  });
}

// A run's flags stand behind those that are typed, as choices that may be overruled.
void take_run_flags(const RunPaths& run, Invocation& invocation, Findings& findings) {
  if (stored_recipe(run.config()).empty()) return;
  Config& config = invocation.config;
  Config stored = read_config_file(run.config(), config.table(), findings);
  for (const char* name : {"device", "threads", "precision", "tf32", "cudnn-search"})
    stored.erase(name);  // those suited the training
  if (names_own_inputs(invocation)) {
    for (const char* name : {"skip-bad", "encoding"}) stored.erase(name);  // and these its data
  }
  for (const auto& [name, entry] : stored.entries()) config.choose(name, entry.value);
  apply_encoding(config);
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
    take_run_flags(run, *invocation, console.findings);
    config.choose("weights", run.folder.string());
  }
  if (!config.has("weights"))
    throw usage_fault("a recipe needs weights to apply", "pass --weights FILE, or name a run folder in its place");
  return invocation;
}

}  // namespace candor::cli
