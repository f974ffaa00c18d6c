#pragma once

#include <cstdint>
#include <string>

// Queries about CUDA devices.
namespace candor::gpu {

bool is_built_in();
int count();

struct Description {
  std::string name;  // includes the driver's CUDA version
  bool has_bf16 = false;
};
Description describe(int index);

// Returns the free memory of the current device, which this thread must already have used.
int64_t free_bytes();
// Makes device `index` current for this thread, and returns its free memory.
int64_t free_bytes_of(int index);

}  // namespace candor::gpu
