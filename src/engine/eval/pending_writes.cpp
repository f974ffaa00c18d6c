#include "engine/eval/pending_writes.h"

#include <ATen/Parallel.h>

#include <atomic>
#include <utility>

namespace candor {

void PendingWrites::add(std::function<void()> write) {
  constexpr int64_t kWritesPerThread = 4;
  writes_.push_back(std::move(write));
  if (std::ssize(writes_) >= kWritesPerThread * at::get_num_threads()) finish();
}

void PendingWrites::finish() {
  const auto writes = std::exchange(writes_, {});
  std::atomic<size_t> next = 0;  // pictures differ in size, so each thread takes another when it is free
  at::parallel_for(0, std::ssize(writes), 1, [&](int64_t, int64_t) {
    for (size_t index = next++; index < writes.size(); index = next++) writes[index]();
  });
}

}  // namespace candor
