// What libFuzzer calls. It leaves arguments that start with two dashes to us.
#include <csignal>
#include <cstdint>
#include <span>
#include <string>

#include "fuzz/targets.h"

namespace {

std::string chosen_target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  constexpr std::string_view kFlag = "--target=";
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (argument.starts_with(kFlag)) chosen_target = argument.substr(kFlag.size());
  }
  // So `ulimit -t` ends a run after as much work on a busy machine as on an idle one. libFuzzer's own limit is wall
  // time.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  candor::fuzz::run_target(chosen_target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
