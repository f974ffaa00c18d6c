#pragma once

#include <cstdint>

// Where large CPU tensors live. glibc gives large blocks back to the system, so that each step faults the same
// pages in again. This heap keeps them, in huge pages, and lays out each step as it did the one before.
namespace candor::ops {

// Serves the tensors that the calling thread allocates from now on.
void use_tensor_heap();

// An allocation that would take the heap past `bytes` throws c10::OutOfMemoryError, before the system has to kill
// the process.
void limit_tensor_heap(int64_t bytes);

// The most that the heap has spanned since the last release, gaps included.
int64_t tensor_heap_bytes();

// Gives the pages of free blocks back to the system.
void release_tensor_heap();

}  // namespace candor::ops
