#pragma once

#include <dlfcn.h>

#include <string>

// NVIDIA's driver, loaded at run time so that no CUDA toolkit is needed to build.
namespace candor::gpu {

constexpr int kNoSuchFunction = -1;
constexpr int kComputeCapabilityMajor = 75;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
constexpr int kComputeCapabilityMinor = 76;
constexpr int kFirstMajorWithBf16 = 8;

// The driver's status, which is 0 for success.
template <class... Arguments>
int try_driver(const char* name, Arguments... arguments) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  auto* const function = reinterpret_cast<int (*)(Arguments...)>(driver == nullptr ? nullptr : ::dlsym(driver, name));
  return function == nullptr ? kNoSuchFunction : function(arguments...);
}

// "12.4" from 12040.
inline std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace candor::gpu
