#pragma once

#include <span>
#include <string>

#include "cli/console.h"

// Each takes the words after its name. It ends early by adding an error, or by throwing.
namespace candor::cli {

using Words = std::span<const std::string>;

void run_check(Words words, Console& console);
void run_time(Words words, Console& console);
void run_train(Words words, Console& console);
void run_eval(Words words, Console& console);
void run_predict(Words words, Console& console);
void run_export(Words words, Console& console);
void run_report(Words words, Console& console);
void run_doctor(Words words, Console& console);
void run_explain(Words words, Console& console);
void run_demo(Words words, Console& console);
void run_completion(Words words, Console& console);
// Replaces this process, unless it throws.
void run_guarded(Words words, Console& console);

// The whole of --help for a command that takes a recipe.
std::string recipe_help(Words words);
std::string doctor_help(Words words);

struct Command {
  std::string_view name;
  std::string_view arguments;
  std::string_view summary;
  void (*run)(Words, Console&);
  std::string (*more_help)(Words) = recipe_help;
};

std::span<const Command> commands();

Fault usage_fault(std::string message, std::string fix);

}  // namespace candor::cli
