// candor's own convolutions against the plain one in double precision, at random shapes and on each instruction set.
#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>

#include "ops/convolution_passes.h"
#include "ops/random.h"
#include "ops/verify.h"

namespace candor::ops {
namespace {

struct Shapes {
  Shape input;
  int64_t outputs = 0;
  Window window;
  at::ScalarType type = at::kFloat;

  [[nodiscard]] Shape weight() const {
    Shape shape = {outputs, input[1]};
    for (const int64_t side : window.size) shape.push_back(side);
    return shape;
  }
  [[nodiscard]] Call call() const {
    return {.operands = {{input, type}, {weight(), type}}, .settings = ConvolutionGeometry{window}.packed()};
  }
};

Tensor random_map(const Shape& shape, at::ScalarType type, Rng rng) {
  return channels_last(random_uniform(shape, -1, 1, rng).to(type));
}

void expect_like_plain(const Shapes& shapes, Rng rng) {
  SCOPED_TRACE(testing::PrintToString(shapes.input) + " " + testing::PrintToString(shapes.weight()) + " " +
               testing::PrintToString(shapes.call().settings));
  const ConvolutionGeometry geometry{shapes.window};
  const Tensor input = random_map(shapes.input, shapes.type, rng.fork("input"));
  const Tensor weight = random_map(shapes.weight(), shapes.type, rng.fork("weight"));
  const Tensor output = kPlainConvolution.forward(geometry, input.to(at::kDouble), weight.to(at::kDouble));
  const Tensor gradient = random_map(output.sizes().vec(), shapes.type, rng.fork("gradient"));
  const auto [to_input, to_weight] = kPlainConvolution.backward(geometry, input.to(at::kDouble), weight.to(at::kDouble),
                                                                gradient.to(at::kDouble), {true, true});
  const auto expect_near = [&](const Tensor& found, const Tensor& expected, const char* name) {
    EXPECT_EQ(found.scalar_type(), shapes.type);
    EXPECT_LT(norm_of(found - expected) / norm_of(expected), shapes.type == at::kFloat ? 1e-5 : 5e-3) << name;
  };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    expect_near(kOwnConvolution.forward(geometry, input, weight), output, "output");
    const auto found = kOwnConvolution.backward(geometry, input, weight, gradient, {shapes.input[1] != 3, true});
    if (found[0].defined()) expect_near(found[0], to_input, "input gradient");
    expect_near(found[1], to_weight, "weight gradient");
  }
  hwy::SetSupportedTargetsForTest(0);
}

Shapes random_shapes(Rng& rng) {
  const auto from = [&](int64_t least, int64_t most) { return least + rng.below(most - least + 1); };
  const auto channels = [&] { return rng.below(2) == 0 ? 16 * from(2, 4) : from(24, 70); };
  const int64_t side = rng.below(2) == 0 ? 3 : from(2, 5);
  const int64_t gap = rng.below(4) == 0 ? 2 : 1;
  const int64_t span = ((side - 1) * gap) + 1;
  Shapes shapes{{from(1, 3), channels(), span + from(4, 14), span + from(4, 14)},
                channels(),
                {{side, side}, {1, 1}, {rng.below(span), rng.below(span)}, {gap, gap}}};
  if (rng.below(2) == 0) return shapes;
  const int64_t taps = from(1, 3);
  const int64_t padding = rng.below(taps);
  const auto& [size, stride, pads, gaps] = shapes.window;
  return {
      {shapes.input[0], shapes.input[1], std::max(from(1, 4), taps - (2 * padding)), shapes.input[2], shapes.input[3]},
      shapes.outputs,
      {{taps, side, side}, {rng.below(4) == 0 ? 2 : 1, 1, 1}, {padding, pads[0], pads[1]}, {1, gap, gap}}};
}

Window cube(size_t axes, int64_t side, int64_t stride) {
  return {Shape(axes, side), Shape(axes, stride), Shape(axes, side / 2), Shape(axes, 1)};
}

TEST(OwnConvolution, AgreesAtRandomShapesOnAnyThreads) {
  const int threads = at::get_num_threads();
  Rng rng(7);
  for (int tried = 0; tried < 40;) {
    const Shapes shapes = random_shapes(rng);
    if (!prefers_own_convolution(shapes.call(), false)) continue;
    at::set_num_threads(1 + (tried % 3));
    expect_like_plain(shapes, rng.fork(tried++));
  }
  at::set_num_threads(threads);
}

TEST(OwnConvolution, AgreesOnEachOfItsPaths) {
  const std::vector<Shapes> all = {
      {{1, 3, 5, 37, 42}, 64, {{7, 7, 7}, {1, 2, 2}, {3, 3, 3}, {1, 1, 1}}},  // by the stride's phases
      {{1, 3, 99, 103}, 96, {{11, 11}, {4, 4}, {0, 0}, {1, 1}}},
      {{3, 1, 4, 9, 11}, 32, cube(3, 3, 1)},  // thin input
      {{3, 2, 21, 23}, 64, cube(2, 3, 2)},
      {{3, 32, 3, 9, 11}, 1, {{3, 3, 3}, {1, 1, 1}, {0, 1, 1}, {1, 1, 1}}},  // thin output
      {{2, 32, 15, 17}, 2, cube(2, 1, 1)},
      {{4, 272, 1, 8, 7}, 260, cube(3, 3, 1)},  // dead taps, and several blocks of depths
      {{2, 100, 2, 8, 8}, 150, cube(3, 3, 1)},
      {{1, 300, 39, 38}, 72, cube(2, 3, 1)},
  };
  for (const Shapes& shapes : all) {
    EXPECT_TRUE(prefers_own_convolution(shapes.call(), false)) << testing::PrintToString(shapes.input);
    expect_like_plain(shapes, Rng(1));
  }
}

TEST(OwnConvolution, ReadsAndWritesBf16) {
  expect_like_plain({{2, 80, 24, 20}, 80, cube(2, 3, 1), at::kBFloat16}, Rng(2));
}

TEST(OwnConvolution, ANanStaysInItsSample) {
  const Shapes shapes{{3, 40, 2, 12, 12}, 40, cube(3, 3, 1)};
  ASSERT_TRUE(prefers_own_convolution(shapes.call(), false));
  const Tensor input = random_map(shapes.input, at::kFloat, Rng(3));
  input[1].fill_(NAN);
  const Tensor output =
      kOwnConvolution.forward({shapes.window}, input, random_map(shapes.weight(), at::kFloat, Rng(4)));
  EXPECT_TRUE(output[1].isnan().all().item<bool>());
  EXPECT_TRUE((output[0] + output[2]).isfinite().all().item<bool>());
}

}  // namespace
}  // namespace candor::ops
