#pragma once

#include "engine/shares.h"
#include "nn/parameters.h"
#include "nn/step_context.h"

namespace candor {

// The other ranks, as a model sees them. With no share it pretends that they all hold the same rows, so that a rank can
// take a step of the same kind alone.
class RankPeers final : public nn::Peers {
 public:
  explicit RankPeers(const Share* share) : share_(share) {}

  [[nodiscard]] Tensor sum(const Tensor& own) const override;
  [[nodiscard]] Shape largest(const Shape& own) const override;

 private:
  const Share* share_;
};

// Gives each tensor the values that it has on rank 0.
void take_from_first(const nn::NamedTensors& tensors);

// While it lasts, all ranks have rank 0's weights and statistics. Then each gets its own statistics back.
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

// A dense tensor's elements as they lie in memory.
inline Tensor flat_view(const Tensor& tensor) { return tensor.detach().as_strided({tensor.numel()}, {1}); }

}  // namespace candor
