#pragma once

#include "config/config.h"
#include "data/dataset.h"

namespace candor {

using BatchPlan = std::vector<SampleIds>;

// Batches `count` consecutive samples, starting at `first`.
BatchPlan batches_in_order(int64_t count, int64_t batch_size, SampleId first = 0);
// Returns an epoch's shuffled batches. A lone last sample joins the previous batch, because batch norm can't train on
// one sample. If `costs` differ, samples are bucketed by cost within pools of fifty batches. Only the last batch can
// have another size.
BatchPlan shuffled_batches(int64_t count, int64_t batch_size, Rng rng, const Costs& costs = {});
// Returns all the samples, the costliest first. Ties are in a fixed random order.
SampleIds by_falling_cost(int64_t count, const Costs& costs);

// The size of the largest batch that shuffled_batches() makes.
int64_t largest_batch(int64_t count, int64_t batch_size);
// The number of optimizer steps in an epoch, given --batch-size and --accumulate.
int64_t steps_per_epoch(int64_t count, const Config& config);

struct IndexRange {
  int64_t first = 0;
  int64_t size = 0;
};

// Work is divided among the ranks in consecutive ranges, the longer ones first.
IndexRange own_range(int64_t count);
int64_t largest_shard(int64_t count);

// The position of this rank's shard in the global batch.
struct BatchShard {
  SampleId first_of_whole = 0;
  int64_t first_row = 0;
  int64_t whole_rows = 0;
  // True if the batch has too few samples for this rank to get one. It then runs a dummy sample whose loss is zeroed.
  bool is_stand_in = false;
};

// Cuts each batch down to this rank's shard. With one rank, it changes nothing and returns no shards.
std::vector<BatchShard> shard_batches(BatchPlan& plan);

}  // namespace candor
