#pragma once

#include "engine/train/batch_plan.h"
#include "nn/parameters.h"
#include "nn/step_context.h"

namespace candor {

// Implements nn::Peers over the ranks. With a null shard it acts as if every rank held the same rows, so that one rank
// can take the same kind of step alone.
class RankPeers final : public nn::Peers {
 public:
  explicit RankPeers(const BatchShard* shard) : shard_(shard) {}

  [[nodiscard]] Tensor sum(const Tensor& own) const override;
  [[nodiscard]] Shape largest(const Shape& own) const override;

 private:
  const BatchShard* shard_;
};

// Broadcasts the tensors from rank 0.
void take_from_first(const nn::NamedTensors& tensors);

// Gives every rank the weights and buffers of rank 0. The destructor restores each rank's own buffers.
class RankState {
 public:
  explicit RankState(const nn::Parameters& parameters);
  RankState(const RankState&) = delete;
  RankState& operator=(const RankState&) = delete;
  ~RankState();

 private:
  Tensors statistics_;
  Tensors own_;
};

}  // namespace candor
