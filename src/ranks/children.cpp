#include "ranks/children.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <system_error>

namespace candor::ranks {
namespace {

std::map<int, pid_t> child_of_rank;

}  // namespace

Placement start_children(int count, const std::vector<std::string>& words) {
  // A file store needs no port, and an in-memory file leaves nothing behind.
  const int store = ::memfd_create("candor-ranks", 0);
  if (store < 0) throw std::system_error(errno, std::generic_category(), "no store could be made");
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<std::string> copies = words;
  std::vector<char*> arguments = {program.data()};
  for (std::string& word : copies) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  for (int rank = 1; rank < count; ++rank) {
    std::string marker = fmt::format("{}={} {} {}", kOwnLaunchVariable, rank, count, store);
    std::vector<char*> variables = {marker.data()};
    for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
    variables.push_back(nullptr);
    pid_t child = 0;
    if (const int error = ::posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, arguments.data(), variables.data()))
      throw std::system_error(error, std::generic_category(), fmt::format("rank {} could not be started", rank));
    child_of_rank[rank] = child;
  }
  return {.count = count, .is_on_one_machine = true, .store_descriptor = store};
}

std::string end_of_child(int rank, int milliseconds) {
  if (!child_of_rank.contains(rank)) return "";
  siginfo_t end{};
  // WNOWAIT leaves the child unreaped, so that its pid can't be reused by another process.
  while (::waitid(P_PID, child_of_rank.at(rank), &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         milliseconds-- > 0)
    ::usleep(1000);
  if (end.si_pid == 0) return "";
  if (end.si_code == CLD_EXITED) return fmt::format("exited with status {}", end.si_status);
  if (end.si_status == SIGKILL) return "was killed by SIGKILL, which the system also sends when memory runs out";
  return fmt::format("was killed by signal {} ({})", end.si_status, ::strsignal(end.si_status));
}

void reap_children() {
  for (const auto& [rank, child] : child_of_rank) ::kill(child, SIGKILL);
  for (const auto& [rank, child] : child_of_rank) ::waitpid(child, nullptr, 0);
}

}  // namespace candor::ranks
