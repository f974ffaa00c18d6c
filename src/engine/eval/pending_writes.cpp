#include "engine/eval/pending_writes.h"

#include <ATen/Parallel.h>

#include <utility>

#include "ops/fast/work.h"

namespace candor {

void PendingWrites::add(std::function<void()> write) {
  constexpr int64_t kWritesPerThread = 4;
  writes_.push_back(std::move(write));
  if (std::ssize(writes_) >= kWritesPerThread * at::get_num_threads()) finish();
}

void PendingWrites::finish() {
  const auto writes = std::exchange(writes_, {});
  const int64_t count = std::ssize(writes);
  ops::fast::take_work(ops::fast::workers_for(count), count, [&](int64_t, int64_t index) { writes[index](); });
}

}  // namespace candor
