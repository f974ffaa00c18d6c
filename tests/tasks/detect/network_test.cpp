#include "tasks/detect/rfcn/network.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/random.h"
#include "ops/verify.h"
#include "support/verdicts.h"

namespace candor::detect::rfcn {
namespace {

TEST(Rpn, AtAFewPlacesHasTheValuesAndGradientsOfTheWholeMap) {
  nn::Parameters parameters;
  const Network network(parameters, {.width = 2, .has_head = false});
  parameters.initialise({}, Rng(1), at::kCPU);
  TestKernels test;
  const nn::StepContext context{.kernels = test.kernels, .training = true};
  const Tensor features = ops::random_normal({2, 8, 4, 5}, 1, Rng(2)).requires_grad_();
  // Corners, an edge, the middle, and one place twice.
  const Tensor places = at::tensor(Shape{0, 0, 3, 4, 1, 2, 1, 2, 0, 4, 3, 0, 2, 0, 2, 3}).view({2, 4, 2});

  const Tensor whole = network.rpn(features, context);
  Tensors picked;
  for (int64_t image = 0; image < 2; ++image) {
    const Tensor cells = (places[image].select(1, 0) * 5) + places[image].select(1, 1);
    picked.push_back(whole[image].flatten(1).index_select(1, cells));
  }
  const Tensor weight = nn::find_tensor(parameters.values(), "rpn_conv.weight");
  const auto results_of = [&](const Tensor& outputs) {
    Tensors results = torch::autograd::grad({outputs.square().sum()}, {features, weight});
    results.push_back(outputs);
    return results;
  };
  const Tensors expected = results_of(at::stack(picked));
  const Tensors found = results_of(network.rpn_at(features, places, context).squeeze(2));
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_LT(ops::norm_of(found[i] - expected[i]) / ops::norm_of(expected[i]), 1e-5) << i;
}

}  // namespace
}  // namespace candor::detect::rfcn
