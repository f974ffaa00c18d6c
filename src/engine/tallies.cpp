#include "engine/tallies.h"

#include <algorithm>
#include <cmath>

namespace candor {
namespace {

constexpr size_t kMostHardSamples = 6;

}  // namespace

Json* Hardest::offer(double loss, const Origin& sample) {
  if (!std::isfinite(loss)) return nullptr;
  ++scored_;
  sum_ += loss;
  if (entries_.size() == kMostHardSamples && loss <= entries_.back().first) return nullptr;
  // A set may hold a sample twice.
  const auto twin = std::ranges::find_if(entries_, [&](const auto& entry) {
    return entry.second.at("file") == sample.file && entry.second.at("sample") == sample.sample;
  });
  if (twin != entries_.end() && loss <= twin->first) return nullptr;
  if (twin != entries_.end()) entries_.erase(twin);
  if (entries_.size() == kMostHardSamples) entries_.pop_back();
  const auto place = std::ranges::find_if(entries_, [&](const auto& entry) { return entry.first < loss; });
  return &entries_.emplace(place, loss, Json{{"loss", loss}, {"file", sample.file}, {"sample", sample.sample}})->second;
}

Json Hardest::beside(const exhibit::Exhibits& others) const {
  Json exhibits = exhibit::json_of(others);
  if (entries_.empty() || !std::isfinite(sum_)) return exhibits;
  exhibits["hardest"] = {{"scored", scored_}, {"mean_loss", sum_ / static_cast<double>(scored_)}};
  for (const auto& [loss, entry] : entries_) exhibits["hardest"]["entries"].push_back(entry);
  return exhibits;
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
