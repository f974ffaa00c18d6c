#include "engine/stop_signal.h"

#include <atomic>
#include <csignal>
#include "ranks/ranks.h"

namespace candor {
namespace {

std::atomic<int> received = 0;

void on_signal(int number) { received = number; }

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);  // schedulers may send it more than once
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  ::sigaction(SIGINT, &action, nullptr);
}

int stop_signal() { return received; }

void throw_if_stopped() {
  ranks::note_progress();
  ranks::throw_if_one_is_lost();
  if (received == 0) return;
  throw Fault({.code = Code::Interrupted,
               .message = received == SIGINT ? "stopped by Ctrl-C" : "stopped by SIGTERM",
               .fix = "run the command again"});
}

}  // namespace candor
