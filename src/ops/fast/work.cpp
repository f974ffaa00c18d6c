#include "ops/fast/work.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <atomic>

namespace candor::ops::fast {

Scratch::Scratch(int64_t shares, int64_t floats)
    : floats_(odd_lines(floats)),
      memory_(at::empty({shares * floats_}, at::kFloat)),
      first_(memory_.data_ptr<float>()) {}

int64_t workers_for(int64_t items) { return std::clamp<int64_t>(items, 1, at::get_num_threads()); }

void share_work(int64_t workers, int64_t items, int64_t unit, const std::function<void(int64_t, Span)>& work) {
  const int64_t units = parts_in(items, unit);
  at::parallel_for(0, workers, 1, [&](int64_t first, int64_t end) {
    for (int64_t worker = first; worker < end; ++worker)
      work(worker, {units * worker / workers * unit, std::min(items, units * (worker + 1) / workers * unit)});
  });
}

void take_work(int64_t workers, int64_t items, const std::function<void(int64_t, int64_t)>& work) {
  if (workers == 1) {
    for (int64_t item = 0; item < items; ++item) work(0, item);
    return;
  }
  struct alignas(64) Share {
    std::atomic<int64_t> taken = 0;
  };
  std::vector<Share> shares(workers);
  at::parallel_for(0, workers, 1, [&](int64_t worker, int64_t) {
    for (int64_t turn = 0; turn < workers; ++turn) {
      const int64_t owner = (worker + turn) % workers;
      const Span share{items * owner / workers, items * (owner + 1) / workers};
      for (int64_t i = shares[owner].taken++; i < share.size(); i = shares[owner].taken++)
        work(worker, share.begin + i);
    }
  });
}

std::vector<Span> pieces_of(Span whole, int64_t most, int64_t unit) {
  const int64_t units = parts_in(whole.size(), unit);
  const int64_t count = parts_in(units, most / unit);
  std::vector<Span> pieces;
  pieces.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    pieces.push_back(
        Span{whole.begin + (units * i / count * unit), whole.begin + (units * (i + 1) / count * unit)}.within(whole));
  }
  return pieces;
}

}  // namespace candor::ops::fast
