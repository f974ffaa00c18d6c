#pragma once

#include "diag/finding.h"

// Ctrl-C, SIGTERM, SIGHUP and SIGUSR1 ask the work in progress to stop at its next safe point.
namespace candor {

// Installs the signal handlers. A second Ctrl-C ends the process at once.
void catch_stop_signals();

// Returns the number of the signal that was received, or 0 if there was none.
int stop_signal();

// Throws Fault: interrupted after a stop signal, or rank-lost. It also tells the watchdog that this rank is working.
void throw_if_stopped();

}  // namespace candor
