#pragma once

#include "cli/commands.h"

// Starts and ends the ranks of a distributed command. Only rank 0 prints.
namespace candor::cli {

// Silences every rank but rank 0. Call it before a distributed command prints anything.
void be_quiet_unless_first();

// Starts the ranks that the flags ask for, each with this command line, or joins those of a launcher. A second call
// does nothing. Throws Fault: usage, rank-lost or rank-mismatch.
void join_ranks(std::string_view command, Words words, const Config& config, const Console& console);

// Call this after the command. Only rank 0 returns: the others send it their error, if any, and exit with it.
void leave_ranks(Words words, const Console& console);

}  // namespace candor::cli
