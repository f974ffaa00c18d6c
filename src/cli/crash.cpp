#include "cli/crash.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <string>

#include "diag/activity.h"
#include "diag/render.h"
#include "engine/failure.h"
#include "formats/finding_json.h"
#include "formats/json.h"

namespace candor::cli {
namespace {

constexpr std::string_view kGap = "@CAUSE@";

// A handler may not allocate, so the texts are made beforehand, with a gap for the cause.
std::string terminal_text;
std::string json_object;
std::atomic_flag crashed;
std::array<char, 65536> handler_stack;

void put(int descriptor, std::string_view text) {
  if (::write(descriptor, text.data(), text.size()) < 0) return;
}

void put_filled(int descriptor, std::string_view text, std::string_view what) {
  const size_t gap = text.find(kGap);
  if (gap == std::string_view::npos) return;
  put(descriptor, text.substr(0, gap));
  put(descriptor, what);
  if (const char* activity = Activity::current()) {
    put(descriptor, " while ");
    for (const char letter : std::string_view(activity)) {  // only what is safe in both JSON and a terminal
      put(descriptor,
          letter < ' ' || letter > '~' || letter == '"' || letter == '\\' ? "?" : std::string_view(&letter, 1));
    }
  }
  put(descriptor, text.substr(gap + kGap.size()));
}

[[noreturn]] void report(std::string_view what) {
  while (crashed.test_and_set()) ::pause();  // another thread is reporting, and will end the process
  put_filled(STDERR_FILENO, terminal_text, what);
  put_filled(STDOUT_FILENO, json_object, what);
  std::_Exit(1);
}

void on_signal(int number) {
  if (number == SIGABRT) report("it aborted");
  if (number == SIGILL) report("it met an instruction that this processor lacks");
  report(number == SIGFPE ? "it made an arithmetic fault" : "it made a bad memory access");
}

}  // namespace

void report_crashes(bool as_json) {
  const Finding finding = internal_error(std::string(kGap));
  terminal_text = "\n" + render(finding, {});
  if (as_json) json_object = json_text({{"findings", Json::array({finding_json(finding)})}}) + "\n";

  const stack_t stack{.ss_sp = handler_stack.data(), .ss_flags = 0, .ss_size = handler_stack.size()};
  ::sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) ::sigaction(number, &action, nullptr);
  std::set_terminate([] { report("an exception was not caught"); });
  // These two become errors of the write that met them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace candor::cli
