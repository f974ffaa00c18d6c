#pragma once

#include <optional>
#include <span>

#include "engine/recipe.h"
#include "engine/run/run_folder.h"

namespace candor::commands {

using Words = std::span<const std::string>;

// A parsed command line for one recipe.
struct Invocation {
  const Recipe& recipe;
  Config config;
  std::vector<std::string> words;      // the flags and the arguments, as they were given
  std::vector<std::string> arguments;  // the words that are not flags
};

// What a command found and made. `result` is the object that --json prints.
struct Outcome {
  Findings findings;
  Json result = Json::object();
};

// These three parse the flags and the file that --config names. They return nullopt if those have errors, and may throw
// Fault: usage.
std::optional<Invocation> read_invocation(const Recipe& recipe, Words flags, Findings& findings);
// For `check` and `train`.
std::optional<Invocation> read_training_flags(const Recipe& recipe, Words flags, Findings& findings);
// For a command that starts from a trained model, which comes from `run` or else from --weights.
std::optional<Invocation> read_model_flags(const Recipe& recipe, const std::optional<RunPaths>& run, Words flags,
                                           Findings& findings);

// Throws Fault: usage, if there are more than `most` positional arguments.
void refuse_extra_arguments(const Invocation& invocation, size_t most);
// Applies --encoding to all text files. Call it again after adding a run's stored flags. Throws Fault: usage.
void apply_encoding(const Config& config);
Fault usage_fault(std::string message, std::string fix);

}  // namespace candor::commands
