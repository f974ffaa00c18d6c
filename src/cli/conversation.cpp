#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "cli/console.h"
#include "formats/text_file.h"
#include "ranks/stop_signal.h"

namespace candor::cli {
namespace {

// poll() needs a timeout, because a signal that goes to another thread does not interrupt it.
constexpr int kMillisecondsBetweenLooks = 100;

class StandardInput {
 public:
  // Returns the next line with its newline, or nullopt at the end of input. Throws Fault: interrupted or
  // file-unreadable.
  std::optional<std::string> next_line() {
    while (!has_ended_ && pending_.find('\n') == std::string::npos) read_more();
    if (pending_.empty()) return std::nullopt;
    std::string line = pending_.substr(0, std::min(pending_.find('\n'), pending_.size() - 1) + 1);
    pending_.erase(0, line.size());
    return line;
  }

  std::string rest() {
    while (!has_ended_) read_more();
    return std::exchange(pending_, {});
  }

 private:
  void read_more() {
    throw_if_stopped();
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (::poll(&input, 1, kMillisecondsBetweenLooks) <= 0) return;
    std::array<char, 4096> buffer{};
    const ssize_t size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size < 0 && errno != EINTR && errno != EAGAIN) throw_unreadable("-", errno);
    has_ended_ = size == 0;
    if (size > 0) pending_.append(buffer.data(), size);
  }

  std::string pending_;
  bool has_ended_ = false;
};

// A misspelt file name should not be answered as if it were a prompt.
bool names_file(const std::string& argument) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(argument, ignored) ||
         (argument.ends_with(".txt") && argument.find(' ') == std::string::npos);
}

using Answer = std::function<void(const std::string& line)>;

// `lines_before` is the number of lines already read from this source.
void answer_lines(const std::string& source, std::string_view bytes, int lines_before, const Answer& answer) {
  std::string text;
  try {
    text = TextFile::of_bytes(source, bytes).text();
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    if (finding.where.line > 0) finding.where.line += lines_before;
    throw Fault(finding);
  }
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    answer(text.substr(start, end - start));
  }
}

void answer_standard_input(const std::string& prompt, Console& console, const Answer& answer) {
  const bool is_terminal = ::isatty(STDIN_FILENO) != 0;
  StandardInput input;
  try {
    for (int lines = 0; std::ferror(stdout) == 0; ++lines) {
      console.show_findings();
      if (is_terminal) std::fputs(prompt.c_str(), stderr);
      auto line = input.next_line();
      if (!line) break;
      // UTF-16 can't be split at a newline byte, so it is read whole.
      if (line->find('\0') != std::string::npos || line->starts_with("\xFF\xFE")) *line += input.rest();
      answer_lines("-", *line, lines, answer);
    }
  } catch (const Fault& fault) {
    if (!is_terminal || fault.finding().code != Code::Interrupted || stop_signal() != SIGINT) throw;
  }
  if (is_terminal) std::fputs("\n", stderr);
}

}  // namespace

void converse(std::span<const std::string> arguments, const std::string& prompt, Console& console,
              const Answer& answer) {
  for (const std::string& argument : arguments) {
    if (argument == "-") {
      answer_standard_input(prompt, console, answer);
    } else if (names_file(argument)) {
      answer_lines(argument, read_file(argument), 0, answer);
    } else {
      answer(argument);
    }
  }
}

}  // namespace candor::cli
