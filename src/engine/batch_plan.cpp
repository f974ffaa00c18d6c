#include "engine/batch_plan.h"

#include <algorithm>
#include <numeric>

namespace candor {
namespace {

BatchPlan cut(const SampleIds& order, int64_t batch_size) {
  BatchPlan plan;
  for (const SampleId id : order) {
    if (plan.empty() || std::ssize(plan.back()) == batch_size) plan.emplace_back();
    plan.back().push_back(id);
  }
  return plan;
}

SampleIds first_ids(int64_t count) {
  SampleIds ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

}  // namespace

BatchPlan batches_in_order(int64_t count, int64_t batch_size) { return cut(first_ids(count), batch_size); }

BatchPlan shuffled_batches(int64_t count, int64_t batch_size, Rng rng) {
  SampleIds order = first_ids(count);
  rng.shuffle(order);
  BatchPlan plan = cut(order, batch_size);
  if (batch_size > 1 && plan.size() > 1 && plan.back().size() == 1) {
    plan.pop_back();
    plan.back().push_back(order.back());
  }
  return plan;
}

int64_t largest_batch(int64_t count, int64_t batch_size) {
  return std::min(count, batch_size + (batch_size > 1 && count % batch_size == 1 ? 1 : 0));
}

int64_t steps_per_epoch(int64_t count, const Config& config) {
  const int64_t batches = std::ssize(shuffled_batches(count, config.integer("batch-size"), Rng(0)));
  return (batches + config.integer("accumulate") - 1) / config.integer("accumulate");
}

}  // namespace candor
