// `check` and `train`.
#include <fmt/format.h>

#include <algorithm>

#include "cli/describe.h"
#include "cli/invocation.h"
#include "cli/recipes.h"
#include "config/config_file.h"
#include "engine/evaluate.h"
#include "engine/trainer.h"
#include "formats/finding_json.h"

namespace candor::cli {
namespace {

std::optional<Invocation> read_training_flags(Words words, Console& console) {
  const Recipe& recipe = recipe_named(words.empty() ? std::string_view() : words.front());
  auto invocation = read_invocation(recipe, words.subspan(1), console.findings);
  if (!invocation) return std::nullopt;
  refuse_extra_arguments(*invocation, 0);
  Config& config = invocation->config;
  if (recipe.trains_from_weights() && config.has("weights") && !config.is_on("no-train")) {
    if (config.has("pretrain-path"))
      throw usage_fault("--weights and --pretrain-path mean the same here", "leave one out");
    config.set("pretrain-path", config.entries().at("weights"));
    config.erase("weights");
  }
  if (config.is_on("resume") && config.is_on("overwrite"))
    throw usage_fault("--resume and --overwrite contradict each other", "leave one out");
  if (config.has("weights") && !config.is_on("no-train"))
    throw usage_fault("--weights is for eval, predict and export", "to fine-tune, pass --pretrain-path");
  if (!config.has("weights") && config.is_on("no-train"))
    throw usage_fault("--no-train leaves nothing to do without weights to score", "pass --resume-path or --weights");
  return invocation;
}

Path run_folder_of(const Invocation& invocation) {
  const Config& config = invocation.config;
  return config.has("out") ? Path(config.text("out"))
                           : default_run_folder(invocation.recipe.name(), config.is_on("resume"));
}

void refuse_existing_run(const Invocation& invocation, const RunPaths& paths) {
  const Config& config = invocation.config;
  const bool is_ours = stored_recipe(paths.config()) == invocation.recipe.name();
  const std::vector<Path> files = paths.files_in_the_way(invocation.recipe.file_names());
  const bool can_resume = is_ours || std::filesystem::exists(paths.last());
  if (config.is_on("overwrite")) {
    for (const Path& file : files) refuse_replacing_input(config, file);
    if (std::filesystem::exists(paths.last())) refuse_replacing_input(config, paths.folder);
    return;
  }
  if (files.empty() || (config.is_on("resume") && can_resume)) return;
  throw Fault({.code = Code::RunExists,
               .where = {.file = files.front().string(), .flag = config.origin("out").flag},
               .message = fmt::format("'{}' already holds {}", paths.folder.string(),
                                      can_resume ? "a run" : "files that a run would write"),
               .fix = fmt::format("pass {}another --out, or --overwrite to replace it",
                                  can_resume ? "--resume to go on with it, " : "")});
}

void remove_old_run(const Invocation& invocation, const RunPaths& paths) {
  for (const Path& file : paths.files_in_the_way(invocation.recipe.file_names())) {
    std::error_code error;
    if (!std::filesystem::remove(file, error) && error) throw_unwritable(file, error.value());
  }
}

// What was not typed again is as it was, but a new --epochs lifts the old --max-steps.
// Returns whether the flags are all the same as the stored ones.
bool take_stored_flags(Config& config, const RunPaths& paths, const Recipe& recipe, Findings& findings) {
  if (stored_recipe(paths.config()).empty()) return false;
  Config stored = read_config_file(paths.config(), config.table(), findings);
  const std::string before = config_file_text(stored, recipe.name());
  if (config.typed("epochs")) stored.erase("max-steps");
  config.fill_from(stored);
  return config_file_text(config, recipe.name()) == before;
}

void print_outcome(const Recipe& recipe, const RunPaths& paths, Console& console) {
  console.show_findings();
  const Json& result = console.result;
  if (result.contains("metrics")) {
    console.print(fmt::format(
        "validation, by the {} checkpoint (step {}){}\n{}\n", result.contains("best_step") ? "best" : "last",
        result.value("best_step", result.at("steps")).get<int64_t>(),
        result.contains("baseline") ? "; with no model, " + metrics_text(result.at("baseline")) : "",
        recipe.explain_metrics(result.at("metrics"))));
  }
  if (std::filesystem::exists(paths.report())) console.print(fmt::format("report: {}\n", paths.report().string()));
}

// Whether the run had finished. If so, its result becomes this command's.
bool recall_finished_run(const RunPaths& paths, Console& console) {
  Json summary = paths.read_summary();
  if (!summary.is_object() || summary.value("state", "") != "finished") return false;
  console.findings = {};
  for (const Json& finding : summary.at("findings")) console.findings.add(finding_from_json(finding));
  for (const char* key : {"format", "recipe", "state", "metric", "findings", "settings"}) summary.erase(key);
  console.result.update(summary);
  console.result["run"] = paths.folder.string();
  say(fmt::format("the run in '{}' has finished already", paths.folder.string()));
  return true;
}

std::optional<Checked> check_and_show(const Recipe& recipe, const Request& request, const CheckpointHeader* resumed,
                                      Console& console) {
  std::optional<Checked> checked = check(recipe, request, resumed);
  if (checked) console.show_findings();  // errors wait until after the table, where they are seen
  console.print(describe_check(console.result));
  return checked;
}

std::vector<std::string> words_of(const Stage& stage, Words typed) {
  std::vector<std::string> words(typed.begin(), typed.end());
  words.insert(words.end(), stage.flags.begin(), stage.flags.end());
  return words;
}

// The command's findings and result are those of the last run that it came to.
void train_stages(const std::vector<Stage>& stages, Words words, Console& console) {
  for (size_t i = 0; i < stages.size(); ++i) {
    say(fmt::format("\nrun {} of {}: {}", i + 1, stages.size(), stages[i].title));
    console = Console(console.as_json());
    run_train(words_of(stages[i], words), console);
    if (console.findings.has_errors() || console.findings.has(Code::Interrupted)) return;
  }
}

}  // namespace

void run_check(Words words, Console& console) {
  auto invocation = read_training_flags(words, console);
  if (!invocation) return;
  if (const std::vector<Stage> stages = invocation->recipe.stages(invocation->config, run_folder_of(*invocation));
      !stages.empty()) {
    say(fmt::format("checking the first of {} runs, since the others need its results", stages.size()));
    run_check(words_of(stages.front(), words), console);
    return;
  }
  std::optional<CheckpointHeader> resumed;
  if (invocation->config.is_on("resume")) {
    const RunPaths paths{run_folder_of(*invocation)};
    invocation->config.choose("out", paths.folder.string());
    take_stored_flags(invocation->config, paths, invocation->recipe, console.findings);
    if (std::filesystem::exists(paths.last())) resumed = view_checkpoint(paths.last()).header;
  }
  const Machine machine = set_up_machine(invocation->config, console.findings);
  const Request request{invocation->config, machine, console.findings, console.result};
  if (check_and_show(invocation->recipe, request, resumed ? &*resumed : nullptr, console)) console.print("no errors\n");
  if (!invocation->config.typed("out")) return;
  Json summary = {{"recipe", invocation->recipe.name()}, {"findings", findings_json(console.findings)}};
  summary.update(console.result);
  console.print(fmt::format("report: {}\n", write_check_page({run_folder_of(*invocation)}, summary).string()));
}

void run_time(Words words, Console& console) {
  std::vector<std::string> profiled(words.begin(), words.end());
  profiled.emplace_back("--profile");
  run_check(profiled, console);
}

void run_train(Words words, Console& console) {
  auto invocation = read_training_flags(words, console);
  if (!invocation) return;
  const Recipe& recipe = invocation->recipe;
  Config& config = invocation->config;
  if (config.is_on("no-train")) {
    score_weights(*invocation, console);
    return;
  }
  const RunPaths paths{run_folder_of(*invocation)};
  config.choose("out", paths.folder.string());
  refuse_existing_run(*invocation, paths);
  if (const std::vector<Stage> stages = recipe.stages(config, paths.folder); !stages.empty()) {
    train_stages(stages, words, console);
    return;
  }

  // A folder that exists is locked before it is read. A new one is made only once the check has passed.
  std::optional<RunFolder> folder;
  if (std::filesystem::exists(paths.checkpoints())) folder.emplace(paths);
  std::optional<CheckpointHeader> resumed;
  if (config.is_on("resume") && std::filesystem::exists(paths.last())) {
    if (take_stored_flags(config, paths, recipe, console.findings) && recall_finished_run(paths, console)) {
      print_outcome(recipe, paths, console);
      return;
    }
    resumed = view_checkpoint(paths.last()).header;
  } else if (config.is_on("resume")) {
    take_stored_flags(config, paths, recipe, console.findings);
  }

  const Machine machine = set_up_machine(config, console.findings);
  const Request request{config, machine, console.findings, console.result, /*will_train=*/true};
  std::optional<Checked> checked = check_and_show(recipe, request, resumed ? &*resumed : nullptr, console);
  if (!checked) return;
  if (!folder) {
    folder.emplace(paths);
    refuse_existing_run(*invocation, paths);  // another process may have used it during the check
  }
  if (config.is_on("overwrite")) remove_old_run(*invocation, paths);
  if (resumed) say(fmt::format("resuming from step {}", resumed->position.step));
  console.result["run"] = paths.folder.string();
  Trainer(recipe, std::move(*checked), request, *folder, resumed.has_value()).run();
  print_outcome(recipe, paths, console);
}

}  // namespace candor::cli
