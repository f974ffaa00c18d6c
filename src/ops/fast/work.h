#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "ops/fast/panel.h"
#include "ops/tensor.h"

// Splits work and scratch memory among threads.
namespace candor::ops::fast {

struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  [[nodiscard]] int64_t size() const { return std::max<int64_t>(end - begin, 0); }
  [[nodiscard]] Span within(Span other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

// Uninitialised scratch memory in `shares` equal parts. Each part starts on a cache line.
class Scratch {
 public:
  Scratch(int64_t shares, int64_t floats);
  [[nodiscard]] float* operator[](int64_t share) const { return first_ + (share * floats_); }

 private:
  int64_t floats_;
  Tensor memory_;
  float* first_;
};

// The least work that is worth another thread.
constexpr int64_t kLeastSharedValues = 1 << 14;
constexpr int64_t kLeastSharedProducts = 1 << 18;

// Returns how many threads to use for `items`.
int64_t workers_for(int64_t items);
// Gives each worker an equal range of the items, in multiples of `unit`. The split depends only on the arguments.
void share_work(int64_t workers, int64_t items, int64_t unit, const std::function<void(int64_t worker, Span)>& work);
// Calls `work(worker, item)` for each item. A worker that has finished its share helps the others, since cores on a
// shared machine differ in speed. So no result may depend on which worker takes an item.
void take_work(int64_t workers, int64_t items, const std::function<void(int64_t worker, int64_t item)>& work);
// Cuts `whole` into the fewest pieces of at most `most` items, as equal as multiples of `unit` allow.
std::vector<Span> pieces_of(Span whole, int64_t most, int64_t unit);

// The same, but with at least one piece for each of `workers`, where there are enough units.
inline std::vector<Span> pieces_for(int64_t workers, Span whole, int64_t most, int64_t unit) {
  const int64_t count = rounded_up(parts_in(whole.size(), most), workers);
  return pieces_of(whole, std::min(most, rounded_up(parts_in(whole.size(), count), unit)), unit);
}

}  // namespace candor::ops::fast
