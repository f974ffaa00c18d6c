#include "cli/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/crash.h"
#include "cli/ranks.h"
#include "cli/recipes.h"
#include "diag/phrases.h"
#include "engine/check/side_process.h"
#include "engine/failure.h"
#include "engine/machine.h"
#include "ranks/ranks.h"
#include "ranks/stop_signal.h"

namespace candor::cli {
namespace {

constexpr auto kCommands = std::to_array<Command>({
    {"train", "RECIPE FLAGS", "check, then train", run_train},
    {"check", "RECIPE FLAGS", "report the faults, the shapes, the memory and the time; train nothing", run_check},
    {"time", "RECIPE FLAGS", "check, then time each layer", run_time},
    {"review", "RECIPE FLAGS", "rank the samples by how likely their labels are wrong", run_review},
    {"eval", "RUN [FLAGS]", "score the best checkpoint on its validation data, or on what FLAGS name", run_eval},
    {"predict", "RUN INPUT...", "apply it to new inputs; - reads them from standard input", run_predict},
    {"export", "RUN FILE", "write it as .onnx or .gguf, or its weights as .pth, .safetensors or .caffemodel",
     run_export},
    {"report", "RUN...", "write RUN/report.html again, or compare runs in the file of --out", run_report, nullptr},
    {"doctor", "[FLAGS]", "test this installation and its devices", run_doctor, doctor_help},
    {"run", "-- COMMAND...", "run an unchanged PyTorch program under the guard", run_guarded, nullptr},
    {"explain", "[CODE]", "show the page of a finding, or list the codes", run_explain, nullptr},
    {"demo", "[RECIPE]", "diagnose a planted fault, then train, on generated data", run_demo},
    {"completion", "SHELL", "print the script that completes these words in bash, zsh or fish", run_completion,
     nullptr},
});

constexpr auto kSharedCommands = std::to_array<std::string_view>({"train", "check", "time", "eval"});

std::string usage_line(const Command& command) {
  return fmt::format("  candor {:<10} {:<13} {}\n", command.name, command.arguments, command.summary);
}

std::string general_help() {
  std::string help = "candor trains models, and names the cause when it can't.\n\n";
  for (const Command& command : kCommands) help += usage_line(command);
  return help +
         "\nThe path of some data may stand for RECIPE and the flags that name it, as in `candor train clips`."
         "\nRUN is the folder that `train --out` wrote, or RECIPE --weights FILE. With --json, the result is one JSON "
         "object.\n\n" +
         recipe_help({});
}

// Whether the remaining arguments belong to another program, or to a command line that is being completed.
bool has_foreign_words(Words words) {
  return !words.empty() && (words[0] == "run" || (words[0] == "completion" && words.size() > 1 && words[1] == "--"));
}

void dispatch(Words words, Console& console) {
  if (words.empty()) {
    console.print(general_help());
    throw usage_fault("no command is given", "try `candor demo`");
  }
  const auto is_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
  const auto* command = std::ranges::find(kCommands, words.front(), &Command::name);
  if (words.front() == "help" && words.size() > 1 && !is_help(words[1])) {
    std::vector<std::string> asked(words.begin() + 1, words.end());
    asked.emplace_back("--help");
    dispatch(asked, console);
  } else if (is_help(words.front()) || words.front() == "help") {
    console.print(general_help());
  } else if (words.front() == "--version") {
    console.result["version"] = build_name();
    console.print(build_name() + "\n");
  } else if (command == kCommands.end()) {
    std::vector<std::string> names = {"--help", "--version"};
    for (const Command& known : kCommands) names.emplace_back(known.name);
    const auto similar = closest(words.front(), names);
    throw usage_fault(fmt::format("there is no command '{}'", words.front()),
                      similar ? fmt::format("did you mean '{}'?", *similar) : "`candor --help` lists the commands");
  } else if (!has_foreign_words(words) && std::ranges::any_of(words, is_help)) {
    console.print(usage_line(*command) +
                  (command->more_help != nullptr ? "\n" + command->more_help(words.subspan(1)) : ""));
  } else {
    command->run(with_layout_spelt_out(words, console), console);
  }
}

}  // namespace

std::span<const Command> all_commands() { return kCommands; }

int run_program(int argc, char** argv, const std::vector<const Recipe*>& own_recipes) {
  for (const Recipe* recipe : own_recipes) add_recipe(*recipe);
  std::vector<std::string> words(argv + 1, argv + argc);
  // `run` hands its arguments, its signals and its process to another program.
  const bool is_own_work = !has_foreign_words(words);
  const bool as_json = is_own_work && std::erase(words, "--json") > 0;
  if (is_own_work) {
    drop_empty_thread_counts();
    side_process::prepare();
    report_crashes(as_json);
    catch_stop_signals();
  }
  Console console(as_json);
  const bool may_have_ranks = !words.empty() && std::ranges::count(kSharedCommands, words.front()) > 0;
  try {
    if (may_have_ranks) be_quiet_unless_first();
    dispatch(words, console);
  } catch (const std::exception& error) {
    console.findings.add(finding_for(error));
  }
  if (may_have_ranks) leave_ranks(words, console);
  const int status = console.close();
  ranks::dismiss(status);
  return status;
}

}  // namespace candor::cli
