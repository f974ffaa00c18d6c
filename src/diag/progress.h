#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

// Progress goes to standard error. One thread at a time.
namespace candor {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A bar on a terminal, which leaves no trace. Elsewhere, a plain line every few seconds.
class ProgressBar {
 public:
  ProgressBar(std::string label, int64_t total, int64_t already_done = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(int64_t done, std::string_view detail = "");

 private:
  std::string label_;
  int64_t total_;
  int64_t already_done_;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

// Prints whole lines, in place of any bar.
void say(std::string_view lines);

// Ends all progress of this process, which leaves it to another.
void silence_progress();

}  // namespace candor
