#pragma once

#include "formats/json.h"

// A process beside this one, for work that may crash, hang or write over memory. One thread at a time.
//
// Neither OpenMP nor CUDA survives a fork. So a spare copy of the process is forked at the very start, and each side
// process is forked from that. Addresses of functions and of namespace-scope constants are the same in all of them.
namespace candor::side_process {

// To be called first in main(). If the system refuses, there is no side process.
void prepare();
bool is_available();

struct Outcome {
  enum class End : std::uint8_t { Replied, Crashed, Hung, Killed };

  End end = End::Replied;
  Json reply;
  std::string signal;  // the name of the one that it crashed with
};

// Runs `task` there. It has hung if it sleeps for `idle_seconds` on end, or uses up its limit of processor time.
// Throws Fault: interrupted.
Outcome run(Json (*task)(const Json& request), const Json& request, double idle_seconds);

// For a task, on all its threads together; 0 lifts the limit. Unlike the clock, this is fair on a busy machine.
void limit_processor_time(double seconds);

// Ends the side process, whose memory may be damaged. The next task gets a fresh one.
void discard();

}  // namespace candor::side_process
