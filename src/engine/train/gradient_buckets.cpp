#include "engine/train/gradient_buckets.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/variable.h>

#include <unordered_set>

#include "ranks/tensors.h"

namespace candor {
namespace {

// The first bucket is small, so that communication starts early. Both sizes are DistributedDataParallel's.
constexpr int64_t kFirstBucketBytes = 1 << 20;
constexpr int64_t kBucketBytes = 25 << 20;
constexpr int64_t kPlaceAlignment = 16;  // elements; the fused updates are slower on a GPU without it

class AfterGradient final : public torch::autograd::PostAccumulateGradHook {
 public:
  explicit AfterGradient(std::function<void()> call) : call_(std::move(call)) {}
  void operator()(const Tensor& /*parameter*/) override { call_(); }

 private:
  std::function<void()> call_;
};

std::unordered_set<const void*> leaves_of(const Tensor& loss) {
  std::unordered_set<const void*> leaves;
  std::unordered_set<const torch::autograd::Node*> seen;
  for (std::vector<const torch::autograd::Node*> open = {loss.grad_fn().get()}; !open.empty();) {
    const torch::autograd::Node* node = open.back();
    open.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    if (const auto* leaf = dynamic_cast<const torch::autograd::AccumulateGrad*>(node))
      leaves.insert(leaf->variable.unsafeGetTensorImpl());
    for (const auto& edge : node->next_edges()) open.push_back(edge.function.get());
  }
  return leaves;
}

int64_t room_for(const Tensor& parameter) {
  return (parameter.numel() + kPlaceAlignment - 1) / kPlaceAlignment * kPlaceAlignment;
}

}  // namespace

// The layout is fixed, because it decides the order of summation, and an exact resume depends on that.
GradientBuckets::GradientBuckets(const nn::NamedTensors& parameters)
    : places_(parameters.size()), bucket_of_(parameters.size()), had_gradients_(parameters.size()) {
  for (const auto& [name, value] : parameters) parameters_.push_back(value);
  int64_t room = 0;
  for (size_t i = parameters_.size(); i-- > 0;) {
    if (room <= 0) {
      room = buckets_.empty() ? kFirstBucketBytes : kBucketBytes;
      buckets_.emplace_back();
    }
    room -= static_cast<int64_t>(parameters_[i].nbytes());
    buckets_.back().members.push_back(i);
    bucket_of_[i] = buckets_.size() - 1;
    torch::autograd::impl::set_post_acc_grad_hooks(parameters_[i],
                                                   std::make_unique<AfterGradient>([this, i] { note_gradient(i); }));
  }
  for (Bucket& bucket : buckets_) {
    int64_t size = 0;
    for (const size_t i : bucket.members) size += room_for(parameters_[i]);
    bucket.values = at::zeros({size}, parameters_.front().options());
    for (int64_t offset = 0; const size_t i : bucket.members) {
      places_[i] = bucket.values.as_strided(parameters_[i].sizes(), parameters_[i].strides(), offset);
      offset += room_for(parameters_[i]);
    }
  }
}

GradientBuckets::~GradientBuckets() {
  for (const Tensor& parameter : parameters_) torch::autograd::impl::set_post_acc_grad_hooks(parameter, nullptr);
}

void GradientBuckets::backward(const Tensor& loss) {
  // A parameter that the loss does not reach would hold up its bucket, and all after it.
  const std::unordered_set<const void*> reached = leaves_of(loss);
  for (Bucket& bucket : buckets_) {
    bucket.awaited = std::ranges::count_if(
        bucket.members, [&](size_t i) { return reached.contains(parameters_[i].unsafeGetTensorImpl()); });
  }
  sent_.clear();
  is_sending_ = true;
  try {
    loss.backward();
  } catch (...) {
    is_sending_ = false;
    throw;
  }
  is_sending_ = false;
  while (sent_.size() < buckets_.size()) send_next();
  for (const auto& wait : sent_) wait();
}

void GradientBuckets::note_gradient(size_t parameter) {
  if (!is_sending_) return;
  --buckets_[bucket_of_[parameter]].awaited;
  while (sent_.size() < buckets_.size() && buckets_[sent_.size()].awaited == 0) send_next();
}

void GradientBuckets::send_next() {
  const at::NoGradGuard no_gradients;
  const Bucket& bucket = buckets_[sent_.size()];
  for (const size_t i : bucket.members) {
    const Tensor own = std::exchange(parameters_[i].mutable_grad(), places_[i]);
    had_gradients_[i] = own.defined() ? 1 : 0;
    own.defined() ? places_[i].copy_(own) : places_[i].zero_();
  }
  sent_.push_back(ranks::start_large_sum(bucket.values));
}

}  // namespace candor
