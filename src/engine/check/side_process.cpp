#include "engine/check/side_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <optional>
#include <system_error>
#include <utility>

#include "ranks/stop_signal.h"

namespace candor::side_process {
namespace {

using Task = Json (*)(const Json&);

constexpr int kTickMilliseconds = 50;
constexpr int kIdleMilliseconds = 500;
constexpr size_t kMostMessageBytes = 65536;

// The fork server answers each message on `control` with a new process's id, and later with its wait status.
int control = -1;
int tasks = -1;
pid_t current = 0;
void (*idle_task)() = nullptr;

void send_message(int socket, const Json& message) {
  const std::string text = json_text(message);
  while (::send(socket, text.data(), text.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

// Returns nullopt if the other end has closed.
std::optional<Json> receive_message(int socket, int flags = 0) {
  std::string text(kMostMessageBytes, '\0');
  ssize_t size = 0;
  while ((size = ::recv(socket, text.data(), text.size(), flags)) < 0 && errno == EINTR) {
  }
  if (size <= 0) return std::nullopt;
  return Json::parse(text.substr(0, size), nullptr, false);
}

void drain(int socket) {
  while (receive_message(socket, MSG_DONTWAIT)) {
  }
}

pid_t fork_dependent() {
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child == 0 && (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent)) ::_exit(0);
  return child;
}

// No caller catches exceptions, so one ends the process as a crash.
[[noreturn]] void serve_tasks() {
  while (const auto message = receive_message(tasks)) {
    send_message(tasks, std::bit_cast<Task>(message->at("task").get<uintptr_t>())(message->at("request")));
    pollfd next{.fd = tasks, .events = POLLIN};
    if (idle_task != nullptr && ::poll(&next, 1, kIdleMilliseconds) <= 0) std::exchange(idle_task, nullptr)();
  }
  ::_exit(0);
}

[[noreturn]] void serve_as_spare() {
  const int nowhere = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere, stream);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1})
    std::signal(number, SIG_IGN);  // the main process decides when to stop
  for (const int number : {SIGCHLD, SIGPROF}) std::signal(number, SIG_DFL);
  const rlimit no_core_dumps{};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  while (receive_message(control)) {
    drain(tasks);
    const pid_t child = fork_dependent();
    if (child == 0) serve_tasks();
    send_message(control, child);
    int status = 0;
    if (child > 0 && ::waitpid(child, &status, 0) == child) send_message(control, status);
  }
  ::_exit(0);
}

void start_if_needed() {
  if (current != 0 && receive_message(control, MSG_DONTWAIT)) current = 0;  // it was ended while it was idle
  if (current != 0) return;
  drain(tasks);
  send_message(control, "start");
  current = std::max(receive_message(control).value_or(0).get<pid_t>(), 0);
  if (current == 0) throw std::system_error(EAGAIN, std::generic_category(), "no side process could be started");
}

int64_t processor_nanoseconds() {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(current, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return 0;
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

Outcome outcome_of_death() {
  current = 0;
  const int status = receive_message(control).value_or(SIGKILL).get<int>();
  if (!WIFSIGNALED(status)) return {.end = Outcome::End::Crashed, .signal = "an exit"};
  if (WTERMSIG(status) == SIGPROF) return {.end = Outcome::End::Hung};
  if (WTERMSIG(status) == SIGKILL) return {.end = Outcome::End::Killed};
  return {.end = Outcome::End::Crashed, .signal = ::strsignal(WTERMSIG(status))};
}

}  // namespace

void prepare() {
  std::array<int, 2> controls{};
  std::array<int, 2> channel{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, controls.data()) != 0) return;
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel.data()) != 0) return;
  if (controls[0] <= STDERR_FILENO) return;  // a standard stream was closed, and output would go to the socket
  const pid_t spare = fork_dependent();
  if (spare < 0) return;
  const size_t own = spare == 0 ? 1 : 0;
  control = controls.at(own);
  tasks = channel.at(own);
  ::close(controls.at(1 - own));
  ::close(channel.at(1 - own));
  if (spare == 0) serve_as_spare();
}

bool is_available() { return control >= 0; }

Outcome run(Task task, const Json& request, double idle_seconds) {
  start_if_needed();
  send_message(tasks, {{"task", std::bit_cast<uintptr_t>(task)}, {"request", request}});
  // Ticks are counted, not timed, so that a suspended machine or job is not taken for a hang.
  int64_t used = 0;
  for (int64_t idle_ticks = 0; static_cast<double>(idle_ticks * kTickMilliseconds) < idle_seconds * 1000;) {
    std::array<pollfd, 2> sockets = {{{.fd = tasks, .events = POLLIN}, {.fd = control, .events = POLLIN}}};
    ::poll(sockets.data(), sockets.size(), kTickMilliseconds);
    if (auto reply = receive_message(tasks, MSG_DONTWAIT)) return {.reply = std::move(*reply)};
    if (sockets[1].revents != 0) return outcome_of_death();
    if (stop_signal() != 0) discard();
    throw_if_stopped();
    const int64_t before = std::exchange(used, processor_nanoseconds());
    idle_ticks = used == before ? idle_ticks + 1 : 0;
  }
  discard();
  return {.end = Outcome::End::Hung};
}

void limit_processor_time(double seconds) {
  const auto microseconds = static_cast<int64_t>(seconds * 1e6);
  const itimerval timer{.it_value = {.tv_sec = microseconds / 1'000'000, .tv_usec = microseconds % 1'000'000}};
  ::setitimer(ITIMER_PROF, &timer, nullptr);
}

void when_idle(void (*clean_up)()) { idle_task = clean_up; }

void discard() {
  if (current == 0) return;
  if (!receive_message(control, MSG_DONTWAIT)) {
    ::kill(current, SIGKILL);
    receive_message(control);
  }
  current = 0;
}

}  // namespace candor::side_process
