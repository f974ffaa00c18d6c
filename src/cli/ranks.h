#pragma once

#include "cli/invocation.h"

// How a command becomes one of several ranks. Only rank 0 prints.
namespace candor::cli {

// Before a command that ranks can share prints anything.
void be_quiet_unless_first();

// Starts the ranks that the flags ask for, with this command and its words, or joins those of a launcher. It does
// nothing the second time. Throws Fault: usage, rank-lost or rank-mismatch.
void join_ranks(std::string_view command, Words words, const Config& config, const Console& console);

// After the command. Only rank 0 returns: the others hand it their fault, and end with it.
void leave_ranks(Words words, const Console& console);

}  // namespace candor::cli
