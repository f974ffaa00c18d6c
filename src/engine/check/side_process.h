#pragma once

#include "formats/json.h"

// A child process for work that may crash, hang or corrupt memory. Only one thread may use it at a time.
// Neither OpenMP nor CUDA survives a fork. So a fork server (the "spare") is forked at the very start, and each side
// process is forked from that. Functions and namespace-scope constants have the same addresses in all of them.
namespace candor::side_process {

// Call this first in main(). If the fork fails, there is no side process.
void prepare();
bool is_available();

struct Outcome {
  enum class End : std::uint8_t { Replied, Crashed, Hung, Killed };

  End end = End::Replied;
  Json reply;
  std::string signal;  // the name of the signal that it crashed with
};

// Runs `task` in the side process. The task counts as hung if it is idle for `idle_seconds` in a row, or exceeds its
// CPU time limit. Throws Fault: interrupted.
Outcome run(Json (*task)(const Json& request), const Json& request, double idle_seconds);

// Limits a task's CPU time, summed over its threads; 0 lifts the limit. Unlike wall time, it is fair on a busy machine.
void limit_processor_time(double seconds);

// A task calls this to have `clean_up` run once, if no other task comes within half a second.
void when_idle(void (*clean_up)());

// Ends the side process, whose memory may be damaged. The next task gets a fresh one.
void discard();

}  // namespace candor::side_process
