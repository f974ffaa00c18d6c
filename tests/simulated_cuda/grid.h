#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>

// Runs a CUDA kernel's threads one after the other.
namespace simulated {

// Few, since each that meets a barrier needs a stack of its own; and odd, to show a size that a kernel takes for
// granted.
constexpr unsigned kMostThreads = 7;

struct Extent {
  unsigned x = 0;
};

struct Place {
  Extent thread, block, threads;
};

// Of the thread that is running.
Place& place();
// Returns once every thread of the block has called it.
void await_block();

// Throws unless it is null, or in a device's memory.
void* device_pointer(const void* address);

template <class T>
T as_kernel_sees(T argument) {
  if constexpr (std::is_pointer_v<T>) {
    return static_cast<T>(device_pointer(argument));
  } else {
    return argument;
  }
}

// `stream` must be the handle of the current one.
void run_grid(void* stream, Extent blocks, Extent threads, const std::function<void()>& thread);

}  // namespace simulated
