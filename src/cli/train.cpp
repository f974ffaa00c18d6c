// `check` and `train`.
#include <fmt/format.h>

#include <algorithm>

#include "cli/describe.h"
#include "cli/invocation.h"
#include "cli/ranks.h"
#include "cli/recipes.h"
#include "cli/resuming.h"
#include "engine/evaluate.h"
#include "engine/output_policy.h"
#include "engine/trainer.h"
#include "formats/finding_json.h"
#include "ranks/ranks.h"

namespace candor::cli {
namespace {

std::optional<Invocation> read_training_flags(std::string_view command, Words words, Console& console) {
  const Recipe& recipe = recipe_named(words.empty() ? std::string_view() : words.front(), "recipe, file or folder");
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
  if ((config.is_on("resume") || config.is_on("resume-previous")) && config.is_on("overwrite"))
    throw usage_fault("--resume and --overwrite contradict each other", "leave one out");
  if (config.has("weights") && !config.is_on("no-train"))
    throw usage_fault("--weights is for eval, predict and export", "to fine-tune, pass --pretrain-path");
  if (!config.has("weights") && config.is_on("no-train"))
    throw usage_fault("--no-train leaves nothing to do without weights to score", "pass --resume-path or --weights");
  join_ranks(command, words, config, console);
  return invocation;
}

void print_outcome(const Recipe& recipe, const RunPaths& paths, Console& console) {
  if (!ranks::is_first()) return;
  console.show_findings();
  const Json& result = console.result;
  if (result.contains("metrics")) {
    console.print(fmt::format(
        "validation, by the {} checkpoint (step {}){}\n{}\n", result.contains("best_step") ? "best" : "last",
        result.value("best_step", result.at("steps")).get<int64_t>(),
        result.contains("baseline") ? "; with no model, " + metrics_text(result.at("baseline")) : "",
        recipe.explain_metrics(result.at("metrics"))));
    console.print(describe_interval(result));
  }
  const auto print_further = [&](const char* key, std::string_view title) {
    if (result.contains(key)) console.print(fmt::format("{}\n{}\n", title, recipe.explain_metrics(result.at(key))));
  };
  print_further("test_metrics", "test, by the same checkpoint");
  if (result.value("best_step", result.value("steps", 0)) != result.value("steps", 0))
    print_further("final_metrics", "validation, by the last step, which no score picked");
  if (std::filesystem::exists(paths.report())) console.print(fmt::format("report: {}\n", paths.report().string()));
}

std::optional<Checked> check_and_show(const Recipe& recipe, const Request& request, const Resumption& resumption,
                                      Console& console) {
  std::optional<Checked> checked = check(recipe, request, resumption.header ? &*resumption.header : nullptr);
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
  auto invocation = read_training_flags("check", words, console);
  if (!invocation) return;
  const Recipe& recipe = invocation->recipe;
  Config& config = invocation->config;
  const RunPaths paths = choose_run_folder(*invocation, words, nullptr);
  if (const std::vector<Stage> stages = recipe.stages(config, paths.folder); !stages.empty()) {
    say(fmt::format("checking the first of {} runs, since the others need its results", stages.size()));
    run_check(words_of(stages.front(), words), console);
    return;
  }
  const Resumption resumption = read_resumption(*invocation, paths, nullptr, console);
  apply_encoding(config);
  const Machine machine = set_up_machine(config, console.findings);
  const Request request{config, machine, console.findings, console.result};
  Exhibition exhibition(recipe, config);
  const bool writes_page = config.typed("out") && ranks::is_first();
  try {
    if (const auto checked = check_and_show(recipe, request, resumption, console)) {
      console.print("no errors\n");
      if (writes_page) exhibition.show_job(checked->job);
    }
  } catch (const Fault& fault) {
    if (fault.finding().code == Code::Interrupted || fault.finding().code == Code::Usage) throw;
    console.findings.add(fault.finding());
  }
  if (!writes_page) return;
  OutputPolicy(config).make_folder(paths.folder);
  Json summary = {{"recipe", recipe.name()}, {"findings", findings_json(console.findings)}};
  summary.update(console.result);
  console.print(
      fmt::format("report: {}\n", write_check_page(paths, summary, exhibition.with(console.findings)).string()));
}

void run_time(Words words, Console& console) {
  std::vector<std::string> profiled(words.begin(), words.end());
  profiled.emplace_back("--profile");
  run_check(profiled, console);
}

void run_train(Words words, Console& console) {
  auto invocation = read_training_flags("train", words, console);
  if (!invocation) return;
  const Recipe& recipe = invocation->recipe;
  Config& config = invocation->config;
  if (config.is_on("no-train")) {
    score_weights(*invocation, console);
    return;
  }
  std::optional<ReservedFolder> reserved;
  const RunPaths paths = choose_run_folder(*invocation, words, &reserved);
  if (ranks::is_first()) refuse_existing_run(*invocation, paths);
  if (const std::vector<Stage> stages = recipe.stages(config, paths.folder); !stages.empty()) {
    train_stages(stages, words, console);
    return;
  }

  // A folder that exists is locked before it is read. A new one is made only once the check has passed.
  std::optional<RunFolder> folder;
  if (ranks::is_first() && std::filesystem::exists(paths.checkpoints())) folder.emplace(paths);
  const Resumption resumption = read_resumption(*invocation, paths, folder ? &*folder : nullptr, console);
  if (resumption.has_finished) {
    print_outcome(recipe, paths, console);
    return;
  }

  apply_encoding(config);
  const Machine machine = set_up_machine(config, console.findings);
  const Request request{config, machine, console.findings, console.result, /*will_train=*/true};
  std::optional<Checked> checked = check_and_show(recipe, request, resumption, console);
  if (!checked) return;
  if (ranks::is_first() && !folder) {
    OutputPolicy(config).make_folder(paths.folder);
    folder.emplace(paths);
    refuse_existing_run(*invocation, paths);  // another process may have used it during the check
  }
  if (folder) take_folder_over(*invocation, words, paths);
  if (resumption.header) say(fmt::format("resuming from step {}", resumption.header->position.step));
  console.result["run"] = paths.folder.string();
  Trainer(recipe, std::move(*checked), request, folder ? &*folder : nullptr, resumption.header.has_value()).run();
  print_outcome(recipe, paths, console);
}

}  // namespace candor::cli
