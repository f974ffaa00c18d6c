#include "engine/eval/evaluation.h"

#include <algorithm>
#include <cmath>

namespace candor {

void TopLosses::offer(const SampleResult& result, const Origin& sample) {
  constexpr size_t kMostHardSamples = 6;
  if (!std::isfinite(result.loss)) return;
  ++count_;
  sum_ += result.loss;
  if (entries_.size() == kMostHardSamples && result.loss <= entries_.back().result.loss) return;
  // A set may hold a sample twice.
  const auto twin = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.sample.file == sample.file && entry.sample.sample == sample.sample;
  });
  if (twin != entries_.end() && result.loss <= twin->result.loss) return;
  if (twin != entries_.end()) entries_.erase(twin);
  if (entries_.size() == kMostHardSamples) entries_.pop_back();
  entries_.insert(std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.result.loss < result.loss; }),
                  {result, sample});
}

std::vector<std::array<int64_t, 3>> ConfusionCounts::cells() const {
  std::vector<std::array<int64_t, 3>> all;
  all.reserve(counts_.size());
  for (const auto& [place, count] : counts_) all.push_back({place.first, place.second, count});
  return all;
}

void ConfusionCounts::add_cells(const Json& cells) {
  for (const Json& cell : cells) add(cell[0], cell[1], cell[2]);
}

}  // namespace candor
