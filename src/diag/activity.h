#pragma once

#include <array>
#include <csignal>
#include <string>
#include <utility>

// What a thread sets up for the crash handler.
namespace candor {

// Records what this thread is doing while the object lives, so that the crash handler can name the sample.
class Activity {
 public:
  explicit Activity(std::string text) : text_(std::move(text)), outer_(std::exchange(innermost_, text_.c_str())) {}
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity() { innermost_ = outer_; }

  // Returns the innermost activity, such as "reading clips/a.avi", or null. It is safe in a signal handler.
  static const char* current() { return innermost_; }

 private:
  static inline thread_local const char* innermost_ = nullptr;
  std::string text_;
  const char* outer_;
};

// An alternate signal stack, so that the crash handler can run after a stack overflow.
// Each thread declares one as its first local variable.
class SignalStack {
 public:
  SignalStack() {
    const stack_t stack{.ss_sp = room_.data(), .ss_flags = 0, .ss_size = room_.size()};
    ::sigaltstack(&stack, &before_);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() { ::sigaltstack(&before_, nullptr); }

 private:
  std::array<char, 65536> room_{};
  stack_t before_{};
};

}  // namespace candor
