#include "device/gpu.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <fmt/format.h>

#include <array>

#include "device/cuda_driver.h"
#include "diag/finding.h"

namespace candor::gpu {
namespace {

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  const int status = try_driver(name, arguments...);
  if (status == 0) return;
  throw Fault({.code = Code::DeviceUnavailable,
               .where = {.flag = "--device"},
               .message = "the NVIDIA driver does not answer",
               .cause = status == kNoSuchFunction ? fmt::format("it has no {}", name)
                                                  : fmt::format("{} gave error {}", name, status),
               .fix = "see that nvidia-smi works, or pass --device cpu"});
}

}  // namespace

bool is_built_in() { return at::detail::getCUDAHooks().isBuilt(); }

int count() { return at::detail::getCUDAHooks().deviceCount(); }

Description describe(int index) {
  int device = 0;
  int major = 0;
  int version = 0;
  std::array<char, 256> name{};
  call_driver("cuInit", 0U);
  call_driver("cuDriverGetVersion", &version);
  call_driver("cuDeviceGet", &device, index);
  call_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
  call_driver("cuDeviceGetAttribute", &major, kComputeCapabilityMajor, device);
  return {fmt::format("{}, CUDA {}", name.data(), cuda_version_text(version)), major >= kFirstMajorWithBf16};
}

int64_t free_bytes() {
  size_t available = 0;
  size_t total = 0;
  call_driver("cuMemGetInfo_v2", &available, &total);
  return static_cast<int64_t>(available);
}

int64_t free_bytes_of(int index) {
  int device = 0;
  void* context = nullptr;
  call_driver("cuInit", 0U);
  call_driver("cuDeviceGet", &device, index);
  call_driver("cuDevicePrimaryCtxRetain", &context, device);
  call_driver("cuCtxSetCurrent", context);
  return free_bytes();
}

}  // namespace candor::gpu
