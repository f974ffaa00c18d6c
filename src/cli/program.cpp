#include "cli/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/crash.h"
#include "cli/layout.h"
#include "diag/phrases.h"
#include "engine/failure.h"
#include "engine/machine.h"
#include "engine/side_process.h"
#include "engine/stop_signal.h"

namespace candor::cli {
namespace {

struct Command {
  std::string_view name;
  std::string_view arguments;
  std::string_view summary;
  void (*run)(Words, Console&);
  std::string (*more_help)(Words) = recipe_help;
};

constexpr auto kCommands = std::to_array<Command>({
    {"train", "RECIPE FLAGS", "check, then train", run_train},
    {"check", "RECIPE FLAGS", "report the faults, the shapes, the memory and the time; train nothing", run_check},
    {"time", "RECIPE FLAGS", "check, then time each layer", run_time},
    {"eval", "RUN [FLAGS]", "score the best checkpoint on its validation data, or on what FLAGS name", run_eval},
    {"predict", "RUN INPUT...", "apply it to new inputs; - reads them from standard input", run_predict},
    {"export", "RUN FILE", "write its weights as .pth, .safetensors or .caffemodel", run_export},
    {"report", "RUN", "write RUN/report.html again", run_report, nullptr},
    {"doctor", "[FLAGS]", "test this installation and its devices", run_doctor, doctor_help},
    {"run", "-- COMMAND...", "run an unchanged PyTorch program under the guard", run_guarded, nullptr},
    {"explain", "[CODE]", "show the page of a finding, or list the codes", run_explain, nullptr},
    {"demo", "[RECIPE]", "diagnose a planted fault, then train, on generated data", run_demo},
});

std::string usage_line(const Command& command) {
  return fmt::format("  candor {:<8} {:<13} {}\n", command.name, command.arguments, command.summary);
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

void dispatch(Words words, Console& console) {
  if (words.empty()) {
    console.print(general_help());
    throw usage_fault("no command is given", "try `candor demo`");
  }
  const auto is_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
  const auto* command = std::ranges::find(kCommands, words.front(), &Command::name);
  if (is_help(words.front()) || words.front() == "help") {
    console.print(general_help());
  } else if (words.front() == "--version") {
    console.print(build_name() + "\n");
  } else if (command == kCommands.end()) {
    std::vector<std::string> names;
    names.reserve(kCommands.size());
    for (const Command& known : kCommands) names.emplace_back(known.name);
    const auto similar = closest(words.front(), names);
    throw usage_fault(fmt::format("there is no command '{}'", words.front()),
                      similar ? fmt::format("did you mean '{}'?", *similar) : "`candor --help` lists the commands");
  } else if (command->run != run_guarded && std::ranges::any_of(words, is_help)) {
    console.print(usage_line(*command) +
                  (command->more_help != nullptr ? "\n" + command->more_help(words.subspan(1)) : ""));
  } else {
    command->run(with_layout_spelt_out(words, console), console);
  }
}

}  // namespace

Fault usage_fault(std::string message, std::string fix) {
  return Fault({.code = Code::Usage, .message = std::move(message), .fix = std::move(fix)});
}

int run_program(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  // `run` hands its words, its signals and its process to another program.
  const bool is_own_work = words.empty() || words.front() != "run";
  const bool as_json = is_own_work && std::erase(words, "--json") > 0;
  if (is_own_work) {
    side_process::prepare();
    report_crashes(as_json);
    catch_stop_signals();
  }
  Console console(as_json);
  try {
    dispatch(words, console);
  } catch (const std::exception& error) {
    console.findings.add(finding_for(error));
  }
  return console.close();
}

}  // namespace candor::cli
