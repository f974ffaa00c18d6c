#include "cli/crash.h"

#include <unistd.h>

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

// A signal handler must not allocate, so the messages are formatted in advance, with a placeholder for the cause.
struct CrashMessage {
  std::string for_terminal;
  std::string as_json;
};
CrashMessage of_crash;
CrashMessage of_exhaustion;
std::atomic_flag crashed;

CrashMessage report_fatal(const Finding& finding, bool as_json) {
  return {"\n" + render(finding, {}),
          as_json ? json_text({{"findings", Json::array({finding_json(finding)})}}) + "\n" : ""};
}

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
  // When an allocation fails, libraries often abort or crash instead of throwing.
  const bool is_exhausted = is_memory_exhausted();
  const CrashMessage& words = is_exhausted ? of_exhaustion : of_crash;
  if (is_exhausted) what = "the system refused more memory";
  put_filled(STDERR_FILENO, words.for_terminal, what);
  put_filled(STDOUT_FILENO, words.as_json, what);
  std::_Exit(1);
}

void on_signal(int number) {
  if (number == SIGABRT) report("it aborted");
  if (number == SIGILL) report("it met an instruction that this processor lacks");
  report(number == SIGFPE ? "it made an arithmetic fault" : "it made a bad memory access");
}

}  // namespace

void report_crashes(bool as_json) {
  of_crash = report_fatal(internal_error(std::string(kGap)), as_json);
  of_exhaustion = report_fatal(out_of_memory(std::string(kGap)), as_json);

  static const SignalStack signal_stack;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) ::sigaction(number, &action, nullptr);
  std::set_terminate([] { report("an exception was not caught"); });
  // Ignoring these two signals makes the write return an error instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace candor::cli
