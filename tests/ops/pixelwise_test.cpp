#include "ops/pixelwise.h"

#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <gtest/gtest.h>

#include "ops/batch_norm.h"
#include "ops/random.h"
#include "support/verdicts.h"

namespace candor::ops {
namespace {

// With the plain routes as the reference, this also shows that those agree with libtorch.
TEST(Pixelwise, VerificationIsQuietAtAnyShape) {
  Rng rng(1);
  TestKernels test(/*has_native_bf16=*/false);
  const Site site{test.kernels, "layer"};
  const auto leaf = [&](const Shape& shape) {
    return random_normal(shape, 1, Rng(rng.bits())).requires_grad_(rng.coin());
  };
  for (int round = 0; round < 80; ++round) {
    const Shape shape = {1 + rng.below(3), 2 + rng.below(9), 1 + rng.below(9), 1 + rng.below(9)};
    const int64_t outputs = 1 + rng.below(9);
    const Tensor map = leaf(shape).to(round % 2 == 0 ? at::kFloat : at::kBFloat16);
    add_bias(site, transposed_convolution(site, map, leaf({shape[1], outputs, 2, 2})), leaf({outputs}));
    const Shape channels = {shape[1]};
    const NormParameters norm{leaf(channels), leaf(channels), at::zeros(channels), at::ones(channels)};
    batch_norm_relu(site, map, norm, map.numel() > shape[1] && rng.coin());
    pixel_softmax(site, leaf(shape));
    pixel_cross_entropy(site, leaf(shape), at::zeros({shape[0], shape[2], shape[3]}, at::kLong), at::ones({shape[1]}));
    EXPECT_TRUE(test.kernels.verify_pending()) << test.findings.all().back().message;
  }
  EXPECT_GT(test.verdicts.size(), 300);
}

TEST(Pixelwise, TheFusedNormHidesNoNaN) {
  const NormParameters norm{at::ones({9}), at::zeros({9}), at::zeros({9}), at::ones({9})};
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    const Tensor map = random_normal({2, 9, 3, 3}, 1, Rng(1)).to(type);
    map[1][4][2][0] = NAN;
    EXPECT_TRUE(fused_norm(map, norm, false, true, {}).isnan().equal(map.isnan()));
  }
}

TEST(Pixelwise, BothRoutesOfTheTransposedConvolutionAgreeWithLibtorch) {
  const Tensor input = random_normal({2, 6, 3, 5}, 1, Rng(1)).requires_grad_();
  const Tensor weight = random_normal({6, 3, 2, 2}, 1, Rng(2)).requires_grad_();
  const auto results_of = [&](const Tensor& output) {
    output.square().sum().backward();
    return Tensors{output, std::exchange(input.mutable_grad(), {}), std::exchange(weight.mutable_grad(), {})};
  };
  const Tensors expected = results_of(at::conv_transpose2d(input, weight, {}, 2));
  TestKernels first;
  transposed_convolution({first.kernels, "up"}, input, weight);
  ASSERT_TRUE(first.kernels.verify_pending());
  for (const Route route : {Route::Library, Route::Plain}) {
    TestKernels test;
    test.verdicts[first.verdicts.begin()->first] = {route};
    const Tensors actual = results_of(transposed_convolution({test.kernels, "up"}, input, weight));
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(actual[i].allclose(expected[i], 1e-4, 1e-3)) << i;
  }
}

}  // namespace
}  // namespace candor::ops
