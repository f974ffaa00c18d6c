#pragma once

#include <cstdint>
#include <exception>

// A caching allocator for large CPU tensors. glibc returns large blocks to the system, so every step would page-fault
// on them again. This heap keeps them, in huge pages, and gives each step the same layout as the one before.
namespace candor::ops {

// Makes the calling thread allocate its large tensors from this heap from now on.
void use_tensor_heap();

// Sets the heap's limit. An allocation past it throws c10::OutOfMemoryError, before the OOM killer has to step in.
void limit_tensor_heap(int64_t bytes);

// Returns the heap's peak size since the last release, including gaps.
int64_t tensor_heap_bytes();

// Gives the pages of free blocks back to the system.
void release_tensor_heap();

// Whether this exception means that an allocation failed, on the CPU or on a GPU.
bool is_out_of_memory(const std::exception& error);

}  // namespace candor::ops
