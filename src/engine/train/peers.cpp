#include "engine/train/peers.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/from_blob.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ranks/ranks.h"
#include "ranks/tensors.h"

namespace candor {
namespace {

Tensor summed_over_ranks(const Tensor& own) {
  Tensor total = own.clone(at::MemoryFormat::Contiguous);
  ranks::sum(total);
  return total;
}

struct SumOverRanks : torch::autograd::Function<SumOverRanks> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& own) {
    return summed_over_ranks(own);
  }
  static Tensors backward(torch::autograd::AutogradContext* /*context*/, const Tensors& gradients) {
    return {summed_over_ranks(gradients[0])};
  }
};

}  // namespace

Tensor RankPeers::sum(const Tensor& own) const {
  if (shard_ == nullptr) return own * ranks::count();
  return SumOverRanks::apply(shard_->is_stand_in ? own * 0 : own);
}

Shape RankPeers::largest(const Shape& own) const {
  if (shard_ == nullptr) return own;
  Shape sizes = own;
  const Tensor shared = at::from_blob(sizes.data(), {std::ssize(sizes)}, at::kLong).clone();
  ranks::take_largest(shared);
  std::copy_n(shared.const_data_ptr<int64_t>(), sizes.size(), sizes.begin());
  return sizes;
}

void take_from_first(const nn::NamedTensors& tensors) {
  if (ranks::count() == 1) return;
  // Each is sent as a 1-D view, in memory order.
  for (const auto& [name, value] : tensors) ranks::take_first(value.detach().as_strided({value.numel()}, {1}));
  ranks::wait_for_device();
}

RankState::RankState(const nn::Parameters& parameters) {
  if (!ranks::is_first()) statistics_ = parameters.statistics();
  for (const Tensor& statistic : statistics_) own_.push_back(statistic.clone());
  take_from_first(parameters.values());
}

RankState::~RankState() {
  for (size_t i = 0; i < statistics_.size(); ++i) statistics_[i].copy_(own_[i]);
}

}  // namespace candor
