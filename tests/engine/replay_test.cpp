#include "engine/train/cuda_graph_step.h"

#include <ATen/TensorOperators.h>
#include <gtest/gtest.h>

#include "nn/layers.h"
#include "ops/random.h"

namespace candor {
namespace {

// Like a real graph, it runs nothing while it records, and sees no batch but the one that it was recorded on.
class PretendedGraph final : public CudaGraph {
 public:
  explicit PretendedGraph(int& launches) : launches_(launches) {}
  void record(std::function<void()> work) override { work_ = std::move(work); }
  void launch() override {
    ++launches_;
    work_();
  }

 private:
  int& launches_;
  std::function<void()> work_;
};

struct Replaying : testing::Test {
  Replaying() { parameters.initialise({}, Rng(0), at::kCPU); }

  Losses passes(const Tensors& batch) {
    total->value.add_(batch[0].sum(0));
    const Tensor sum = (batch[0] * weight->value).sum() * (launches > 0 ? factor_in_graph : 1);
    sum.backward();
    return {.sum = sum.detach(), .count = batch[0].size(0)};
  }

  nn::Parameters parameters;
  const nn::Parameter* weight = &nn::constant(parameters, "weight", 3, 2, false);
  const nn::Parameter* total = &nn::constant(parameters, "total", 3, 0, true);
  int launches = 0;
  double factor_in_graph = 1;
};

TEST_F(Replaying, GivesWhatThePassesWouldAndLeavesOtherShapesToThem) {
  CudaGraphStep replay(std::make_unique<PretendedGraph>(launches), parameters,
                       std::bind_front(&Replaying::passes, this));
  Tensor expected_total = total->value.clone();
  for (Rng rng(1); const int64_t count : {2, 4, 4, 4, 4, 3, 4}) {
    const Tensor rows = ops::random_normal({count, 3}, 1, rng = rng.fork(count));
    weight->value.mutable_grad().reset();
    const Losses losses = replay.run({rows});
    expected_total += rows.sum(0);
    EXPECT_EQ(losses.count, count);
    EXPECT_TRUE(losses.sum.allclose(2 * rows.sum()));
    EXPECT_TRUE(weight->value.grad().allclose(rows.sum(0)));
    EXPECT_TRUE(total->value.equal(expected_total));
  }
  EXPECT_EQ(launches, 3);
}

TEST_F(Replaying, RefusesAGraphThatGivesOtherGradients) {
  CudaGraphStep replay(std::make_unique<PretendedGraph>(launches), parameters,
                       std::bind_front(&Replaying::passes, this));
  factor_in_graph = 1.01;
  const auto step = [&] {
    weight->value.mutable_grad().reset();
    replay.run({ops::random_normal({4, 3}, 1, Rng(1))});
  };
  step();
  step();
  EXPECT_THROW(step(), Fault);
}

}  // namespace
}  // namespace candor
