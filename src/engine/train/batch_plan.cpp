#include "engine/train/batch_plan.h"

#include <algorithm>
#include <numeric>

#include "engine/options.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

constexpr int64_t kBatchesPerPool = 50;

BatchPlan cut(const SampleIds& order, int64_t batch_size) {
  BatchPlan plan;
  for (const SampleId id : order) {
    if (plan.empty() || std::ssize(plan.back()) == batch_size) plan.emplace_back();
    plan.back().push_back(id);
  }
  return plan;
}

SampleIds first_ids(int64_t count, SampleId first = 0) {
  SampleIds ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

void group_like_costs(BatchPlan& plan, int64_t batch_size, const Costs& costs, Rng rng) {
  const SampleIds last = plan.back();  // it may have another size, so it stays as it was drawn
  plan.pop_back();
  SampleIds order;
  for (const SampleIds& batch : plan) order.insert(order.end(), batch.begin(), batch.end());
  if (std::ranges::adjacent_find(order, std::not_equal_to(), costs) != order.end()) {
    for (auto pool = order.begin(); pool != order.end();) {
      const auto end = pool + std::min(kBatchesPerPool * batch_size, order.end() - pool);
      std::ranges::stable_sort(pool, end, {}, costs);
      pool = end;
    }
    plan = cut(order, batch_size);
    rng.shuffle(plan);
  }
  plan.push_back(last);
}

}  // namespace

BatchPlan batches_in_order(int64_t count, int64_t batch_size, SampleId first) {
  return cut(first_ids(count, first), batch_size);
}

BatchPlan shuffled_batches(int64_t count, int64_t batch_size, Rng rng, const Costs& costs) {
  SampleIds order = first_ids(count);
  rng.shuffle(order);
  BatchPlan plan = cut(order, batch_size);
  if (batch_size > 1 && plan.size() > 1 && plan.back().size() == 1) {
    plan.pop_back();
    plan.back().push_back(order.back());
  }
  if (costs && !plan.empty()) group_like_costs(plan, batch_size, costs, rng);
  return plan;
}

SampleIds by_falling_cost(int64_t count, const Costs& costs) {
  SampleIds order = first_ids(count);
  Rng(0).shuffle(order);
  std::ranges::stable_sort(order, std::greater(), costs);
  return order;
}

int64_t largest_batch(int64_t count, int64_t batch_size) {
  return std::min(count, batch_size + (batch_size > 1 && count % batch_size == 1 ? 1 : 0));
}

int64_t steps_per_epoch(int64_t count, const Config& config) {
  const int64_t batches = std::ssize(shuffled_batches(count, config.value(opt::kBatchSize), Rng(0)));
  return (batches + config.value(opt::kAccumulate) - 1) / config.value(opt::kAccumulate);
}

IndexRange own_range(int64_t count) {
  const int64_t rank = ranks::rank();
  const int64_t least = count / ranks::count();
  const int64_t longer = count % ranks::count();
  return {(rank * least) + std::min(rank, longer), least + (rank < longer ? 1 : 0)};
}

int64_t largest_shard(int64_t count) { return (count + ranks::count() - 1) / ranks::count(); }

std::vector<BatchShard> shard_batches(BatchPlan& plan) {
  std::vector<BatchShard> shards;
  if (ranks::count() == 1) return shards;
  for (SampleIds& batch : plan) {
    const auto [first, size] = own_range(std::ssize(batch));
    shards.push_back({batch.front(), size == 0 ? 0 : first, std::ssize(batch), size == 0});
    batch = size == 0 ? SampleIds(1, batch.front()) : SampleIds(batch.begin() + first, batch.begin() + first + size);
  }
  return shards;
}

}  // namespace candor
