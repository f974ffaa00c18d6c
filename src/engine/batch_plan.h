#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "config/config.h"
#include "ops/rng.h"

namespace candor {

using SampleId = int64_t;
using SampleIds = std::vector<SampleId>;
using BatchPlan = std::vector<SampleIds>;
using Costs = std::function<int64_t(SampleId)>;

// `count` samples from `first` on, in order.
BatchPlan batches_in_order(int64_t count, int64_t batch_size, SampleId first = 0);
// A lone last sample joins the batch before it, because batch norm can't learn from one. If `costs` differ, each
// batch holds samples of like cost, drawn from a pool of fifty batches. Only the last batch has another size.
BatchPlan shuffled_batches(int64_t count, int64_t batch_size, Rng rng, const Costs& costs = {});
// All the samples, the costliest first, and otherwise in a fixed random order.
SampleIds by_falling_cost(int64_t count, const Costs& costs);

// The most samples in one of those.
int64_t largest_batch(int64_t count, int64_t batch_size);
// The updates that those make, by --batch-size and --accumulate.
int64_t steps_per_epoch(int64_t count, const Config& config);

}  // namespace candor
