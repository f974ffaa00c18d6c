#pragma once

#include <dlfcn.h>

#include <string>

// The CUDA driver API. It is loaded at run time, so that the build needs no CUDA toolkit.
namespace candor::gpu {

constexpr int kNoSuchFunction = -1;
constexpr int kComputeCapabilityMajor = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kComputeCapabilityMinor = 76;
constexpr int kFirstMajorWithBf16 = 8;

// Calls the driver function `name`. Returns its status (0 for success), or kNoSuchFunction.
template <class... Arguments>
int try_driver(const char* name, Arguments... arguments) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  auto* const function = reinterpret_cast<int (*)(Arguments...)>(driver == nullptr ? nullptr : ::dlsym(driver, name));
  return function == nullptr ? kNoSuchFunction : function(arguments...);
}

// Formats a CUDA version: 12040 is "12.4".
inline std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace candor::gpu
