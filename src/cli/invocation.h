#pragma once

#include "cli/commands.h"
#include "engine/recipe.h"

namespace candor::cli {

// A recipe, its flags, and the words that are not flags.
struct Invocation {
  const Recipe& recipe;
  Config config;
  std::vector<std::string> arguments;
};

// Reads the flags and the file that --config names. Nothing if they are at fault.
std::optional<Invocation> read_invocation(const Recipe& recipe, Words flags, Findings& findings);

// Throws Fault: usage, if there are more than `most`.
void refuse_extra_arguments(const Invocation& invocation, size_t most);

// Makes --encoding that of all text. Call it again once a run's stored flags are added. Throws Fault: usage.
void apply_encoding(const Config& config);

// `eval` on the weights of --weights.
void score_weights(Invocation& invocation, Console& console);

}  // namespace candor::cli
