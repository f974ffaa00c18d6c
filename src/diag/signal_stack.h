#pragma once

#include <array>
#include <csignal>

namespace candor {

// Room for a signal's handler, without which a thread that overflows its stack dies unheard. Each thread keeps one as
// its first local variable.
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
