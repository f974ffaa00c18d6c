// What libFuzzer calls. It leaves arguments that start with two dashes to us.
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
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  candor::fuzz::run_target(chosen_target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
