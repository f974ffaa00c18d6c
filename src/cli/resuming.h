#pragma once

#include "cli/invocation.h"
#include "engine/checkpoint.h"
#include "engine/run_folder.h"

// What a command does with the run folder before the check. Rank 0 alone looks into it, and tells the others.
namespace candor::cli {

// --out, or else the default, which becomes --out. A launcher's restart of its run turns --resume on.
// A command that will train passes `reserved`, which then keeps a new default folder from other processes.
RunPaths choose_run_folder(Invocation& invocation, Words words, std::optional<ReservedFolder>* reserved);

// Throws Fault: run-exists, unless the flags allow for what the folder holds.
void refuse_existing_run(const Invocation& invocation, const RunPaths& paths);

// Deletes the run that --overwrite replaces, and marks the folder as this launch's.
void take_folder_over(const Invocation& invocation, Words words, const RunPaths& paths);

struct Resumption {
  std::optional<CheckpointHeader> header;  // of the checkpoint to go on from
  bool has_finished = false;               // with the same flags, so that its result is the console's now
};

// Under --resume, gives the config the run's stored flags. `folder` is null unless this process trains in it.
Resumption read_resumption(Invocation& invocation, const RunPaths& paths, const RunFolder* folder, Console& console);

}  // namespace candor::cli
