#include "ranks/stop_signal.h"

#include <atomic>
#include <csignal>

#include "ranks/ranks.h"

namespace candor {
namespace {

std::atomic<int> received = 0;

void on_stop_signal(int number) { received = number; }

std::string signal_name(int number) {
  if (number == SIGINT) return "Ctrl-C";
  return number == SIGHUP ? "SIGHUP" : number == SIGUSR1 ? "SIGUSR1" : "SIGTERM";
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);  // schedulers may send it more than once
  ::sigaction(SIGUSR1, &action, nullptr);  // Slurm's usual warning of a time limit
  if (struct sigaction inherited{}; ::sigaction(SIGHUP, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
    ::sigaction(SIGHUP, &action, nullptr);  // but not under nohup
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  ::sigaction(SIGINT, &action, nullptr);
}

int stop_signal() { return received; }

void throw_if_stopped() {
  ranks::check_in();
  if (received == 0) return;
  throw Fault(
      {.code = Code::Interrupted, .message = "stopped by " + signal_name(received), .fix = "run the command again"});
}

}  // namespace candor
