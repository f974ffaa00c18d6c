#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "clock.h"

// The memory of the simulated devices. It is the host's, behind pointers that the host can't follow.
namespace simulated {

constexpr int kDevices = 2;

// One allocation.
struct Block {
  c10::DeviceIndex device = 0;
  size_t bytes = 0;
  char* data = nullptr;
  Moment written;  // by which stream, and when
};

c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();
bool is_pinned(const void* address);

size_t total_bytes();
size_t free_bytes(c10::DeviceIndex device);

// A device's address has a high bit set, so the processor faults on it.
bool is_device_address(const void* address);
void* host_address(const void* address);

// Null for a storage of no bytes, or one on the host.
Block* block_of(const c10::Storage& storage);

// A storage on the host over the same memory, which it keeps alive.
c10::Storage host_storage(const c10::Storage& storage);
// A tensor of the same shape and strides as `like`, on `storage`.
at::Tensor laid_out_as(const at::Tensor& like, c10::Storage storage);
// A tensor on the host over the memory of one on a device.
at::Tensor mirror(const at::Tensor& tensor);
// A new storage on the current device, with the bytes of `storage`.
c10::Storage device_storage(const c10::Storage& storage);

}  // namespace simulated
