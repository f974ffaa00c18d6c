#include "cli/resuming.h"

#include <fmt/format.h>

#include "config/config_file.h"
#include "diag/progress.h"
#include "formats/finding_json.h"
#include "ranks/ranks.h"

namespace candor::cli {
namespace {

using std::filesystem::exists;

// A restart after a refusal must be refused too, and not take over the run that was in the way.
bool is_own_restart(const RunPaths& paths) {
  const auto launch = ranks::launch_from_environment();
  if (!launch || !exists(paths.launch())) return false;
  if (launch->is_restart) return read_file(paths.launch()) == launch->id;
  std::error_code ignored;
  std::filesystem::remove(paths.launch(), ignored);  // torchrun's default id is always the same
  return false;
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
    if (config.is_on("resume-previous")) return {previous, true};
    finding.fix = fmt::format("pass --resume-previous to go on from step {}", previous->position.step);
    finding.related.push_back({{.file = paths.previous().string()}, "is the checkpoint before it, and is whole"});
    throw Fault(finding);
  }
}

Resumption read_folder(Invocation& invocation, const RunPaths& paths, const RunFolder* folder, Console& console) {
  const bool has_same_flags = take_stored_flags(invocation.config, paths, invocation.recipe, console.findings);
  const auto [header, is_previous] = newest_whole_checkpoint(invocation.config, paths);
  if (!header || folder == nullptr) return {header};
  if (!is_previous) return {header, has_same_flags && recall_finished_run(paths, console)};
  say("the last checkpoint is damaged or missing, so the one before takes its place");
  folder->return_to_previous();
  return {header};
}

Json entries_json(const Config& config) {
  Json entries = Json::object();
  for (const auto& [name, entry] : config.entries()) {
    std::visit(
        [&, is_typed = entry.typed, key = name](const auto& value) { entries[key] = Json::array({value, is_typed}); },
        entry.value);
  }
  return entries;
}

OptionValue option_value_from(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  return value.get<std::vector<int64_t>>();
}

}  // namespace

RunPaths choose_run_folder(Invocation& invocation) {
  Config& config = invocation.config;
  if (config.is_on("resume-previous")) config.set("resume", {true, config.origin("resume-previous")});
  const Json chosen = ranks::from_first([&] {
    const auto folder = [&](bool resumes) {
      return config.has("out") ? Path(config.text("out")) : default_run_folder(invocation.recipe.name(), resumes);
    };
    const bool restarts = is_own_restart({folder(true)});
    return Json::array({folder(restarts || config.is_on("resume")).string(), restarts});
  });
  if (chosen[1].get<bool>()) {
    config.set("resume", {true, config.origin("resume")});
    config.erase("overwrite");
  }
  config.choose("out", chosen[0].get<std::string>());
  return {chosen[0].get<std::string>()};
}

void refuse_existing_run(const Invocation& invocation, const RunPaths& paths) {
  const Config& config = invocation.config;
  const bool is_ours = stored_recipe(paths.config()) == invocation.recipe.name();
  const std::vector<Path> files = paths.files_in_the_way(invocation.recipe.file_names());
  const bool can_resume = is_ours || exists(paths.last());
  if (config.is_on("overwrite")) {
    for (const Path& file : files) refuse_replacing_input(config, file);
    if (exists(paths.last())) refuse_replacing_input(config, paths.folder);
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

void take_folder_over(const Invocation& invocation, const RunPaths& paths) {
  if (invocation.config.is_on("overwrite")) {
    for (const Path& file : paths.files_in_the_way(invocation.recipe.file_names())) {
      std::error_code error;
      if (!std::filesystem::remove(file, error) && error) throw_unwritable(file, error.value());
    }
  }
  if (const auto launch = ranks::launch_from_environment()) write_file(paths.launch(), launch->id);
}

Resumption read_resumption(Invocation& invocation, const RunPaths& paths, const RunFolder* folder, Console& console) {
  Config& config = invocation.config;
  if (!config.is_on("resume")) return {};
  Resumption own;
  const Json told = ranks::from_first([&] {
    own = read_folder(invocation, paths, folder, console);
    return Json::array({entries_json(config), own.header ? header_json(*own.header) : Json(), own.has_finished});
  });
  if (ranks::is_first()) return own;
  for (const auto& [name, entry] : told[0].items()) {
    if (!config.entries().contains(name) && config.table().find(name)->role != Option::Role::Command)
      config.set(name, {option_value_from(entry[0]), config.origin(name), entry[1].get<bool>()});
  }
  return {told[1].is_null() ? std::nullopt : std::optional(header_from(told[1])), told[2].get<bool>()};
}

}  // namespace candor::cli
