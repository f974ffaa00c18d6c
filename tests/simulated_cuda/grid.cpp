#include "grid.h"

#include <ucontext.h>

#include <array>

#include "device.h"
#include "memory.h"

namespace simulated {
namespace {

struct Fiber {
  ucontext_t context;
  std::array<char, 1 << 16> stack;
  bool has_ended;
};

std::array<Fiber, kMostThreads> fibers;
ucontext_t scheduler;
const std::function<void()>* body = nullptr;

void run_fiber() {
  (*body)();
  fibers.at(place().thread.x).has_ended = true;
}

[[gnu::noinline]] void start_over(Fiber& fiber) {
  ::getcontext(&fiber.context);
  fiber.context.uc_stack = {fiber.stack.data(), 0, fiber.stack.size()};
  fiber.context.uc_link = &scheduler;
  fiber.has_ended = false;
  ::makecontext(&fiber.context, run_fiber, 0);
}

// Returns whether a thread met a barrier.
bool run_block_in_fibers() {
  const std::span own(fibers.data(), place().threads.x);
  for (Fiber& fiber : own) start_over(fiber);
  for (int rounds = 0;; ++rounds) {
    for (unsigned thread = 0; thread < own.size(); ++thread) {
      place().thread.x = thread;
      ::swapcontext(&scheduler, &own[thread].context);
    }
    const auto ended = std::ranges::count(own, true, &Fiber::has_ended);
    if (ended == std::ssize(own)) return rounds > 0;
    TORCH_CHECK(ended == 0, "simulated CUDA: only some threads of a block reach a barrier");
  }
}

void run_blocks(Extent blocks, Extent threads, const std::function<void()>& thread) {
  body = &thread;
  place() = {.threads = threads};
  const bool has_barriers = run_block_in_fibers();
  for (place().block.x = 1; place().block.x < blocks.x; ++place().block.x) {
    if (has_barriers) {
      run_block_in_fibers();
    } else {
      for (place().thread.x = 0; place().thread.x < threads.x; ++place().thread.x) thread();
    }
  }
}

}  // namespace

Place& place() {
  static Place now;
  return now;
}

void await_block() { ::swapcontext(&fibers.at(place().thread.x).context, &scheduler); }

void* device_pointer(const void* address) {
  TORCH_CHECK(address == nullptr || is_device_address(address), "CUDA error: an illegal memory access was encountered");
  return host_address(address);
}

void run_grid(void* stream, Extent blocks, Extent threads, const std::function<void()>& thread) {
  // Its pointers keep no memory alive, so it could not run again later.
  while (!make_progress()) TORCH_CHECK(!is_recording(), "simulated CUDA: such a kernel can't be recorded");
  const Launch launch("kernel", "own", current_device());
  TORCH_CHECK(stream == &clock_of(current_stream(current_device())), "simulated CUDA: a launch on another stream");
  run_blocks(blocks, threads, thread);
}

}  // namespace simulated
