#pragma once

#include "commands/invocation.h"
#include "engine/run/checkpoint.h"
#include "engine/run/run_folder.h"

// Prepares the run folder before the check. Only rank 0 reads it, and it sends what it finds to the others.
namespace candor::commands {

// Returns --out, after setting it to the default folder if needed. If a launcher has restarted the run, it turns on
// --resume. A command that will train passes `reserved`, which keeps other processes from taking a new default folder.
RunPaths choose_run_folder(Invocation& invocation, std::optional<ReservedFolder>* reserved);

// Throws Fault: run-exists, if the folder holds a run or its files and the flags neither resume nor overwrite it.
void refuse_existing_run(const Invocation& invocation, const RunPaths& paths);

// Deletes the run that --overwrite replaces, and marks the folder as this launch's.
void take_folder_over(const Invocation& invocation, const RunPaths& paths);

struct Resumption {
  std::optional<CheckpointHeader> header;  // of the checkpoint to resume from
  bool has_finished = false;               // the run finished with the same flags, so its result is reused
};

// Under --resume, adds the run's stored flags to the config. `folder` is null unless this process trains in it.
Resumption read_resumption(Invocation& invocation, const RunPaths& paths, const RunFolder* folder, Outcome& outcome);

}  // namespace candor::commands
