#include "engine/shares.h"

#include <algorithm>

#include "ranks/ranks.h"

namespace candor {

Stretch stretch_of(int64_t count, int64_t index, int64_t takers) {
  const int64_t least = count / takers;
  const int64_t longer = count % takers;
  return {(index * least) + std::min(index, longer), least + (index < longer ? 1 : 0)};
}

Stretch own_stretch(int64_t count) { return stretch_of(count, ranks::rank(), ranks::count()); }

int64_t largest_share(int64_t count) { return stretch_of(count, 0, ranks::count()).size; }

std::vector<Share> share_out(BatchPlan& plan) {
  std::vector<Share> shares;
  if (ranks::count() == 1) return shares;
  for (SampleIds& batch : plan) {
    const auto [first, size] = own_stretch(std::ssize(batch));
    shares.push_back({batch.front(), size == 0 ? 0 : first, std::ssize(batch), size == 0});
    batch = size == 0 ? SampleIds(1, batch.front()) : SampleIds(batch.begin() + first, batch.begin() + first + size);
  }
  return shares;
}

}  // namespace candor
