#pragma once

#include "diag/finding.h"

// Ctrl-C, SIGTERM, SIGHUP and SIGUSR1 ask work to stop at its next safe point.
namespace candor {

// Takes the signals over. A second Ctrl-C ends the process at once.
void catch_stop_signals();

// The signal's number, or 0 if none came.
int stop_signal();

// Throws Fault: interrupted, if one came, or rank-lost. It shows the other ranks that this one makes progress.
void throw_if_stopped();

}  // namespace candor
