#pragma once

#include <cstdint>
#include <string>

// What CUDA says about its devices.
namespace candor::gpu {

bool is_built_in();
int count();

struct Description {
  std::string name;  // with the driver's CUDA version
  bool has_bf16 = false;
};
Description describe(int index);

// The device must have been used by this thread.
int64_t free_bytes();
// This makes it the thread's device.
int64_t free_bytes_of(int index);

}  // namespace candor::gpu
