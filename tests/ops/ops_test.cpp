#include "ops/ops.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/zeros.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "ops/convolution_passes.h"
#include "ops/random.h"
#include "ops/tensor_heap.h"
#include "support/findings.h"
#include "support/verdicts.h"

namespace candor::ops {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Tensor leaf(const Shape& shape, Rng& rng, at::ScalarType type = at::kFloat) {
  return random_normal(shape, 1, Rng(rng.bits())).to(type).requires_grad_();
}

// Two or three axes, with lengths from 1, and any stride and groups.
struct RandomConvolution {
  explicit RandomConvolution(Rng& rng) {
    geometry.groups = 1 + rng.below(3);
    const int64_t inputs = 1 + rng.below(9);
    input = {1 + rng.below(3), geometry.groups * inputs};
    weight = {geometry.groups * (1 + rng.below(9)), inputs};
    for (int64_t axis = rng.below(2); axis < 3; ++axis) {
      input.push_back(1 + rng.below(6));
      weight.push_back(1 + rng.below(5));
      geometry.window.size.push_back(weight.back());
      geometry.window.stride.push_back(1 + rng.below(3));
      geometry.window.padding.push_back(weight.back() / 2);
    }
  }

  ConvolutionGeometry geometry;
  Shape input;
  Shape weight;
};

TEST(Convolution, BothWaysAgreeWithLibtorchInDoublePrecision) {
  Rng rng(1);
  for (int round = 0; round < 150; ++round) {
    const RandomConvolution shapes(rng);
    const auto& [window, groups] = shapes.geometry;
    const Tensor input = leaf(shapes.input, rng, at::kDouble).detach();
    const Tensor weight = leaf(shapes.weight, rng, at::kDouble).detach();
    const Shape ones(window.size.size(), 1);
    const Shape zeros(window.size.size(), 0);
    const Tensor output = at::convolution(input.contiguous(), weight.contiguous(), {}, window.stride, window.padding,
                                          ones, false, zeros, groups);
    const auto [to_input, to_weight, to_bias] =
        at::convolution_backward(output, input.contiguous(), weight.contiguous(), std::nullopt, window.stride,
                                 window.padding, ones, false, zeros, groups, {true, true, false});
    for (const ConvolutionPasses& passes : {kPlainConvolution, kLibraryConvolution}) {
      const auto gradients = passes.backward(shapes.geometry, input, weight, channels_last(output), {true, true});
      EXPECT_TRUE(passes.forward(shapes.geometry, input, weight).allclose(output)) << round;
      EXPECT_TRUE(gradients[0].allclose(to_input)) << round;
      EXPECT_TRUE(gradients[1].allclose(to_weight))
          << round << input.sizes() << weight.sizes() << at::IntArrayRef(window.stride);
    }
  }
}

// oneDNN's own kernel for these corrupts the heap on AVX-512, with two threads or more.
TEST(Convolution, AStridedWindowOfOneTapIsRightOnFewChannels) {
  Rng rng(3);
  for (int64_t channels = 2; channels <= 12; ++channels) {
    const ConvolutionGeometry geometry{{{1, 1}, {2, 2}, {0, 0}}, 1};
    const Tensor input = leaf({5, channels, 8, 11}, rng).detach();
    const Tensor weight = leaf({16, channels, 1, 1}, rng).detach();
    const Tensor output = kPlainConvolution.forward(geometry, input, weight);
    EXPECT_TRUE(kLibraryConvolution.forward(geometry, input, weight).allclose(output, 1e-4, 1e-4));
    const auto expected = kPlainConvolution.backward(geometry, input, weight, output, {true, true});
    const auto found = kLibraryConvolution.backward(geometry, input, weight, output, {true, true});
    for (const size_t i : {0, 1}) EXPECT_TRUE(found.at(i).allclose(expected.at(i), 1e-3, 1e-3)) << channels;
  }
}

TEST(MaxPool, BreaksTiesAsLibtorchs3dKernelDoes) {
  Rng rng(2);
  TestKernels test;
  const Tensor ours = (leaf({2, 5, 5, 6, 7}, rng).detach().round()).requires_grad_();
  const Tensor theirs = ours.detach().clone().requires_grad_();
  const Tensor pooled = max_pool({test.kernels, "pool"}, ours, {{3, 3, 3}, {2, 2, 2}, {1, 1, 1}});
  const Tensor expected = at::max_pool3d(theirs, 3, 2, 1);
  pooled.sum().backward();
  expected.sum().backward();
  EXPECT_TRUE(pooled.equal(expected));
  EXPECT_TRUE(ours.grad().equal(theirs.grad()));
}

// A false alarm would be a fault too. Convolutions in bf16 are left to the fp32 route, since some processors' are
// broken.
TEST(Verification, IsQuietAboutHealthyKernelsOfAnyShape) {
  Rng rng(3);
  TestKernels test(/*has_native_bf16=*/false);
  const Site site{test.kernels, "layer"};
  for (int round = 0; round < 120; ++round) {
    const RandomConvolution shapes(rng);
    const Window& window = shapes.geometry.window;
    const Tensor input = leaf(shapes.input, rng, round % 2 == 0 ? at::kFloat : at::kBFloat16);
    const Shape channels = {input.size(1)};
    convolution(site, input, leaf(shapes.weight, rng), window.stride, window.padding, shapes.geometry.groups);
    const NormParameters norm{leaf(channels, rng), leaf(channels, rng), at::zeros(channels), at::zeros(channels)};
    batch_norm(site, input, norm, input.numel() > input.size(1) && rng.coin());
    relu(site, input.clone());
    max_pool(site, input, window);
    mean_pool(site, input, window, Shape(window.size.size(), 1));
    const Tensor logits =
        linear(site, global_mean(site, input), leaf({round + 1, channels[0]}, rng), leaf({round + 1}, rng));
    cross_entropy(site, logits, at::zeros({input.size(0)}, at::kLong));
    EXPECT_TRUE(test.kernels.verify_pending()) << test.findings.all().back().message;
  }
  EXPECT_GT(test.verdicts.size(), 800);
}

// One wrong element among thousands, in each result in turn: sampling would miss it.
TEST(Verification, EveryElementOfAConvolutionCounts) {
  Rng rng(4);
  for (int round = 0; round < 60; ++round) {
    const RandomConvolution shapes(rng);
    const Call call{.settings = shapes.geometry.packed()};
    Trial trial{.operands = {leaf(shapes.input, rng).detach(), leaf(shapes.weight, rng).detach()}};
    trial.output = kLibraryConvolution.forward(shapes.geometry, trial.operands[0], trial.operands[1]);
    trial.output_gradient = leaf(trial.output.sizes().vec(), rng).detach();
    const auto gradients = kLibraryConvolution.backward(shapes.geometry, trial.operands[0], trial.operands[1],
                                                        trial.output_gradient, {true, true});
    trial.gradients = {gradients[0], gradients[1]};
    const Tensor spoilt = Tensors{trial.output, gradients[0], gradients[1]}[round % 3];
    spoilt.data_ptr<float>()[rng.below(spoilt.numel())] += static_cast<float>(0.1 * norm_of(spoilt));
    const std::vector<Discrepancy> found = compare_convolution(call, trial);
    for (int result = 0; result < 3; ++result) {
      EXPECT_EQ(found.at(result).error > tolerance(at::kFloat), result == round % 3) << round << found[result].result;
    }
  }
}

// Squares its input. In the given precision, the gradient of a map of depth 2 is lost.
template <at::ScalarType kBrokenType>
const Kernel kSquare{.name = "square",
                     .operand_names = {"input"},
                     .library =
                         [](const Shape&, const Tensors& in) {
                           const bool is_broken = in[0].scalar_type() == kBrokenType && in[0].size(2) == 2;
                           return in[0] * (is_broken ? in[0].detach() : in[0]);
                         },
                     .plain = [](const Shape&, const Tensors& in) { return in[0].square(); }};

void expect_detour(const Kernel& kernel, at::ScalarType type, Route route) {
  Rng rng(5);
  TestKernels test;
  test.kernels.run(kernel, {}, {leaf({2, 3, 3, 4, 4}, rng, type)}, "healthy");
  EXPECT_TRUE(test.kernels.verify_pending());
  EXPECT_THAT(codes(test.findings), IsEmpty());

  const Tensor input = leaf({2, 3, 2, 4, 4}, rng, type);
  test.kernels.run(kernel, {}, {input}, "layer3");
  EXPECT_FALSE(test.kernels.verify_pending());
  ASSERT_THAT(codes(test.findings), ElementsAre(Code::KernelAvoided));
  EXPECT_THAT(test.findings.all()[0].message, HasSubstr("input gradient"));
  EXPECT_EQ(test.verdicts.begin()->second.route, route);

  test.kernels.run(kernel, {}, {input}, "layer3").sum().backward();
  EXPECT_TRUE(test.kernels.verify_pending());
  EXPECT_TRUE(input.grad().equal(2 * input));
}

TEST(Kernels, OneBrokenInBf16GoesThroughFp32) { expect_detour(kSquare<at::kBFloat16>, at::kBFloat16, Route::Widened); }

TEST(Kernels, OneBrokenInFp32GoesThePlainWay) { expect_detour(kSquare<at::kFloat>, at::kFloat, Route::Plain); }

// On a thread of its own, so that the other tests keep libtorch's usual memory.
TEST(TensorHeap, BlocksNeverOverlapAndFreedOnesAreUsedAgain) {
  std::jthread([] {
    use_tensor_heap();
    Rng rng(6);
    std::vector<std::pair<Tensor, int>> live;
    for (int round = 0; round < 3000; ++round) {
      live.emplace_back(at::empty({1 + rng.below(100'000)}, at::kInt).fill_(round), round);
      if (live.size() < 20) continue;
      std::swap(live.back(), live[rng.below(20)]);
      ASSERT_TRUE(live.back().first.eq(live.back().second).all().item<bool>());
      live.pop_back();
      if (round % 500 == 0) release_tensor_heap();
    }
    EXPECT_LT(tensor_heap_bytes(), 20 * 400'000);
    live.clear();
    release_tensor_heap();
    EXPECT_EQ(tensor_heap_bytes(), 0);
    limit_tensor_heap(1'000'000);
    EXPECT_THROW(at::empty({300'000}), c10::OutOfMemoryError);
  }).join();
}

}  // namespace
}  // namespace candor::ops
