#include "ops/fast/work.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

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
