#pragma once

#include "cli/invocation.h"

namespace candor::cli {

// Reads the words of a command that starts from a trained model. Nothing if they are at fault.
// The first word is a run folder, or a recipe if the flags have --weights. Throws Fault.
std::optional<Invocation> read_model_flags(Words words, Console& console);

}  // namespace candor::cli
