#include "commands/run_setup.h"

#include <fmt/format.h>

#include "config/config_file.h"
#include "diag/progress.h"
#include "engine/options.h"
#include "engine/run/output_policy.h"
#include "formats/digest.h"
#include "formats/finding_json.h"
#include "formats/paths.h"
#include "ranks/ranks.h"

namespace candor::commands {
namespace {

using std::filesystem::exists;

// Identifies a run by its launch and its command line, since one launch may run several commands.
std::string launch_mark(const ranks::Launch& launch, const Invocation& invocation) {
  Digest command;
  command.add(invocation.recipe.name).add("\n");
  for (const std::string& word : invocation.words) command.add(word).add("\n");
  return launch.id + "\n" + command.hex();
}

bool is_of_launch(const RunPaths& paths, const ranks::Launch& launch) {
  if (!exists(paths.launch())) return false;
  const std::string mark = read_file(paths.launch());
  return mark.substr(0, mark.find('\n')) == launch.id;
}

// Finds the run that this command began before its launcher restarted it. Other jobs may have begun runs since.
std::optional<Path> restarted_run(const Invocation& invocation, bool will_train) {
  const auto launch = ranks::launch_from_environment();
  if (!launch) return std::nullopt;
  if (invocation.config.has(opt::kOut)) {
    const RunPaths paths{invocation.config.value(opt::kOut)};
    if (!is_of_launch(paths, *launch)) return std::nullopt;
    if (launch->is_restart) return paths.folder;
    // If this command is refused, its restart must be refused too, and not take over the run that was in the way.
    if (std::error_code ignored; will_train) std::filesystem::remove(paths.launch(), ignored);
    return std::nullopt;
  }
  for (const Path& folder : launch->is_restart ? default_run_folders(invocation.recipe.name) : std::vector<Path>()) {
    const Path mark = RunPaths{folder}.launch();
    if (exists(mark) && read_file(mark) == launch_mark(*launch, invocation)) return folder;
  }
  return std::nullopt;
}

Path folder_of_flags(const Invocation& invocation, std::optional<ReservedFolder>* reserved) {
  if (invocation.config.has(opt::kOut)) return invocation.config.value(opt::kOut);
  const std::string recipe = invocation.recipe.name;
  for (const Path& folder : invocation.config.is_on(opt::kResume) ? default_run_folders(recipe) : std::vector<Path>()) {
    if (exists(RunPaths{folder}.checkpoints())) return folder;
  }
  return reserved != nullptr ? reserved->emplace(recipe).path() : next_run_folder(recipe);
}

Fault nothing_to_resume(const Config& config, const RunPaths& paths, const Path& weights) {
  return Fault(
      {.code = Code::RunExists,
       .where = {.file = weights.string(), .flag = config.origin(opt::kResume).flag},
       .message = fmt::format("the run in '{}' cannot go on, and starting afresh would replace '{}'",
                              paths.folder.string(), weights.string()),
       .cause = fmt::format("'{}' is gone, and no whole checkpoint before it holds the optimizer's state",
                            paths.last().string()),
       .fix = "pass those weights as --pretrain-path, with another --out; or pass --overwrite in place of --resume"});
}

// Fills in the stored value of each flag that was not given again, except that a new --epochs drops the old
// --max-steps. Returns whether all the flags equal the stored ones.
bool take_stored_flags(Config& config, const RunPaths& paths, const Recipe& recipe, Findings& findings) {
  if (stored_recipe(paths.config()).empty()) return false;
  Config stored = read_config_file(paths.config(), config.table(), findings);
  const std::string before = config_file_text(stored, recipe.name);
  if (config.is_explicit(opt::kEpochs)) stored.erase(opt::kMaxSteps);
  config.fill_from(stored);
  return config_file_text(config, recipe.name) == before;
}

// Returns whether the run has finished. If so, its stored result becomes this command's.
bool recall_finished_run(const RunPaths& paths, Outcome& outcome) {
  Json summary = paths.read_summary();
  if (!summary.is_object() || summary.value("state", "") != "finished") return false;
  outcome.findings = {};
  for (const Json& finding : summary.at("findings")) outcome.findings.add(finding_from_json(finding));
  for (const char* key : {"format", "recipe", "state", "metric", "findings", "settings"}) summary.erase(key);
  outcome.result.update(summary);
  outcome.result["run"] = paths.folder.string();
  say(fmt::format("the run in '{}' has finished already", paths.folder.string()));
  return true;
}

std::optional<CheckpointHeader> header_if_whole(const Path& checkpoint) {
  try {
    return view_checkpoint(checkpoint).header;
  } catch (const Fault&) {
    return std::nullopt;
  }
}

struct Start {
  std::optional<CheckpointHeader> header;
  bool is_previous = false;
};

Start newest_whole_checkpoint(const Config& config, const RunPaths& paths) {
  if (!exists(paths.last())) return {header_if_whole(paths.previous()), exists(paths.previous())};
  try {
    return {view_checkpoint(paths.last()).header};
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    const auto previous = finding.code == Code::CheckpointDamaged ? header_if_whole(paths.previous()) : std::nullopt;
    if (!previous) throw;
    if (config.is_on(opt::kResumePrevious)) return {previous, true};
    finding.fix = fmt::format("pass --resume-previous to go on from step {}", previous->state.step);
    finding.related.push_back({{.file = paths.previous().string()}, "is the checkpoint before it, and is whole"});
    throw Fault(finding);
  }
}

Resumption read_folder(Invocation& invocation, const RunPaths& paths, const RunFolder* folder, Outcome& outcome) {
  const bool has_same_flags = take_stored_flags(invocation.config, paths, invocation.recipe, outcome.findings);
  const auto [header, is_previous] = newest_whole_checkpoint(invocation.config, paths);
  if (const auto weights = header ? std::nullopt : paths.trained_weights()) {
    // A finished run's result is in its summary, so it needs no checkpoint.
    if (folder != nullptr && has_same_flags && recall_finished_run(paths, outcome)) return {.has_finished = true};
    throw nothing_to_resume(invocation.config, paths, *weights);
  }
  if (!header || folder == nullptr) return {header};
  if (!is_previous) return {header, has_same_flags && recall_finished_run(paths, outcome)};
  say("the last checkpoint is damaged or missing, so the one before takes its place");
  folder->return_to_previous();
  return {header};
}

Json entries_json(const Config& config) {
  Json entries = Json::object();
  for (const auto& [name, entry] : config.entries()) {
    const Json value = std::visit([](const auto& held) { return Json(held); }, entry.value);
    entries[name] = Json::array({value, entry.is_explicit});
  }
  return entries;
}

OptionValue option_value_from(const OptionInfo& option, const Json& value) {
  if (option.type == OptionType::File) return as_on_disk(value.get<std::string>()).string();
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  return value.get<std::vector<int64_t>>();
}

}  // namespace

RunPaths choose_run_folder(Invocation& invocation, std::optional<ReservedFolder>* reserved) {
  Config& config = invocation.config;
  if (config.is_on(opt::kResumePrevious)) config.set(opt::kResume, {true, config.origin(opt::kResumePrevious)});
  const Json chosen = ranks::from_first([&] {
    const std::optional<Path> restarted = restarted_run(invocation, reserved != nullptr);
    return Json::array(
        {(restarted ? *restarted : folder_of_flags(invocation, reserved)).string(), restarted.has_value()});
  });
  if (chosen[1].get<bool>()) {
    config.set(opt::kResume, {true, config.origin(opt::kResume)});
    config.erase(opt::kOverwrite);
  }
  config.choose(opt::kOut, chosen[0].get<std::string>());
  return {config.value(opt::kOut)};
}

void refuse_existing_run(const Invocation& invocation, const RunPaths& paths) {
  const Config& config = invocation.config;
  const bool is_ours = stored_recipe(paths.config()) == invocation.recipe.name;
  const std::vector<Path> files = paths.files_in_the_way(invocation.recipe.legacy.file_names);
  const bool can_resume = is_ours || exists(paths.last());
  const OutputPolicy policy(config);
  if (!can_resume) policy.claim_folder(paths.folder);
  if (config.is_on(opt::kOverwrite)) {
    for (const Path& file : files) policy.refuse_input(file);
    return;
  }
  if (files.empty() || (config.is_on(opt::kResume) && can_resume)) return;
  throw Fault({.code = Code::RunExists,
               .where = {.file = files.front().string(), .flag = config.origin(opt::kOut).flag},
               .message = fmt::format("'{}' already holds {}", paths.folder.string(),
                                      can_resume ? "a run" : "files that a run would write"),
               .fix = fmt::format("pass {}another --out, or --overwrite to replace it",
                                  can_resume ? "--resume to go on with it, " : "")});
}

void take_folder_over(const Invocation& invocation, const RunPaths& paths) {
  if (invocation.config.is_on(opt::kOverwrite)) {
    for (const Path& file : paths.files_in_the_way(invocation.recipe.legacy.file_names)) {
      std::error_code error;
      if (!std::filesystem::remove(file, error) && error) throw_unwritable(file, error.value());
    }
  }
  if (const auto launch = ranks::launch_from_environment())
    write_file(paths.launch(), launch_mark(*launch, invocation));
}

Resumption read_resumption(Invocation& invocation, const RunPaths& paths, const RunFolder* folder, Outcome& outcome) {
  Config& config = invocation.config;
  if (!config.is_on(opt::kResume)) return {};
  Resumption own;
  const Json told = ranks::from_first([&] {
    own = read_folder(invocation, paths, folder, outcome);
    return Json::array({entries_json(config), own.header ? header_json(*own.header) : Json(), own.has_finished});
  });
  if (ranks::is_first()) return own;
  for (const auto& [name, entry] : told[0].items()) {
    const OptionInfo& option = *config.table().find(name);
    if (!config.entries().contains(name) && option.role != OptionRole::Command)
      config.set(option, {option_value_from(option, entry[0]), config.origin(option), entry[1].get<bool>()});
  }
  return {told[1].is_null() ? std::nullopt : std::optional(header_from(told[1])), told[2].get<bool>()};
}

}  // namespace candor::commands
