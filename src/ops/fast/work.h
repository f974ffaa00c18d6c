#pragma once

#include <functional>

#include "ops/fast/tiling.h"
#include "ops/tensor.h"

// Sharing work and memory among the threads.
namespace candor::ops::fast {

// As many equal shares of uninitialised memory as asked for, each starting on a cache line.
class Scratch {
 public:
  Scratch(int64_t shares, int64_t floats);
  [[nodiscard]] float* operator[](int64_t share) const { return first_ + (share * floats_); }

 private:
  int64_t floats_;
  Tensor memory_;
  float* first_;
};

// The threads worth waking for `items`.
int64_t workers_for(int64_t items);
// Gives each worker an equal run of the items, in whole `unit`s. Which it gets depends on these numbers alone.
void share_work(int64_t workers, int64_t items, int64_t unit, const std::function<void(int64_t worker, Span)>& work);
// Cuts `whole` into the fewest pieces of at most `most`, as alike as whole `unit`s allow.
std::vector<Span> pieces_of(Span whole, int64_t most, int64_t unit);

}  // namespace candor::ops::fast
