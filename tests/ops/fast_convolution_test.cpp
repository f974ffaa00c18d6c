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
  int64_t groups = 1;

  [[nodiscard]] Shape weight() const {
    Shape shape = {outputs, input[1] / groups};
    for (const int64_t side : window.size) shape.push_back(side);
    return shape;
  }
};

Tensor random_map(const Shape& shape, Rng rng) { return random_uniform(shape, -1, 1, rng); }

// The output, the input gradient and the weight gradient.
std::array<Tensor, 3> results_of(const ConvolutionPasses& passes, const ConvolutionGeometry& geometry,
                                 const Tensor& input, const Tensor& weight, const Tensor& gradient) {
  const auto [to_input, to_weight] = passes.backward(geometry, input, weight, gradient, {true, true});
  return {passes.forward(geometry, input, weight), to_input, to_weight};
}

// In bf16, each result may err 1.5 times as much as that of a direct convolution, which is simulated exactly: its
// operands and its result are rounded, and nothing else.
void expect_like_plain(const ConvolutionGeometry& geometry, const Tensor& input, const Tensor& weight,
                       const Tensor& gradient) {
  const auto exact = [](const Tensor& tensor) { return tensor.to(at::kDouble); };
  const auto narrow = [](const Tensor& tensor) { return tensor.to(at::kBFloat16); };
  const auto expected = results_of(kPlainConvolution, geometry, exact(input), exact(weight), exact(gradient));
  const auto direct =
      results_of(kPlainConvolution, geometry, exact(narrow(input)), exact(narrow(weight)), exact(narrow(gradient)));
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    const auto in_fp32 = results_of(kOwnConvolution, geometry, input, weight, gradient);
    const auto in_bf16 = results_of(kOwnConvolution, geometry, narrow(input), weight, narrow(gradient));
    const auto in_int16 = results_of(kInt16Convolution, geometry, input, weight, gradient);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LE(norm_of(in_fp32[i] - expected[i]), 1e-5 * norm_of(expected[i])) << "result " << i;
      const double most = 1.5 * norm_of(narrow(direct[i]) - expected[i]);
      EXPECT_LE(norm_of(in_bf16[i] - expected[i]), most) << "result " << i;
      EXPECT_LE(norm_of(in_int16[i] - expected[i]), most) << "result " << i;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

Shape output_shape(const Shapes& shapes) {
  Shape shape = shapes.window.positions(shapes.input);
  shape.insert(shape.begin(), {shapes.input[0], shapes.outputs});
  return shape;
}

void expect_like_plain(const Shapes& shapes, Rng rng) {
  const ConvolutionGeometry geometry{shapes.window, shapes.groups};
  SCOPED_TRACE(testing::PrintToString(shapes.input) + " " + testing::PrintToString(shapes.weight()) + " " +
               testing::PrintToString(geometry.packed()));
  expect_like_plain(geometry, random_map(shapes.input, rng.fork("input")),
                    random_map(shapes.weight(), rng.fork("weight")),
                    random_map(output_shape(shapes), rng.fork("gradient")));
}

// Any window, with few channels or with groups.
Shapes random_direct_shapes(Rng& rng) {
  const auto from = [&](int64_t least, int64_t most) { return least + rng.below(most - least + 1); };
  const int64_t groups = rng.coin() ? 1 : from(2, 24);
  const int64_t most_width = groups == 1 ? 90 : (rng.coin() ? 1 : 9);
  Shapes shapes{{from(2, 4), groups * from(1, most_width)}, groups * from(1, most_width), {}, groups};
  auto& [size, stride, padding, dilation] = shapes.window;
  for (int64_t axis = from(2, 3); axis > 0; --axis) {
    const int64_t span = ((size.emplace_back(from(1, 4)) - 1) * dilation.emplace_back(from(1, 2))) + 1;
    stride.push_back(from(1, 3));
    shapes.input.push_back(std::max<int64_t>(span - (2 * padding.emplace_back(rng.below(span + 1))), 1) + rng.below(9));
  }
  return shapes;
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
  for (int tried = 0; tried < 90; ++tried) {
    const Shapes shapes = tried < 30 ? random_shapes(rng) : random_direct_shapes(rng);
    at::set_num_threads(1 + (tried % 3));
    expect_like_plain(shapes, rng.fork(tried));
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
      {{1, 410, 23, 38}, 72, cube(2, 3, 1)},
      {{2, 35, 40, 44}, 33, cube(2, 3, 1)},
      {{2, 600, 9, 9}, 300, cube(2, 1, 1)},  // blocks of the weight gradient
      {{40, 200, 1, 1}, 200, cube(2, 3, 1)},
      {{2, 96, 14, 14}, 96, cube(2, 7, 1), 96},  // depthwise
      {{2, 128, 9, 9}, 128, cube(2, 3, 2), 32},  // merged groups
      {{37, 333}, 130, {}},                      // a linear layer
  };
  for (const Shapes& shapes : all) expect_like_plain(shapes, Rng(1));
}

// Gradients in training are sparse, and differ between samples and channels by many orders of magnitude.
TEST(OwnConvolution, KeepsItsPrecisionOverAWideRange) {
  const Shapes shapes{{8, 64, 28, 28}, 64, cube(2, 3, 1)};
  const auto spread = [](const Shape& shape, Rng rng) { return (random_map(shape, rng) * 8).exp(); };
  const Tensor input = channels_last((random_map(shapes.input, Rng(1)) + 0.5).relu() * spread({1, 64, 1, 1}, Rng(2)));
  const Tensor sparse = random_map(output_shape(shapes), Rng(3)).pow(31);
  for (const double size : {1e-10, 1e6}) {
    expect_like_plain({shapes.window}, input, random_map(shapes.weight(), Rng(4)),
                      channels_last(sparse * spread({8, 1, 28, 1}, Rng(5)) * size));
  }
}

// With equal values every product has the same sign, so the sums of int16 come as near to overflow as they can.
TEST(OwnConvolution, NoSumOverflows) {
  for (const Shapes& shapes :
       {Shapes{{4, 384, 24, 24}, 64, cube(2, 3, 1)}, Shapes{{2, 64, 6, 16, 16}, 64, cube(3, 3, 1)}}) {
    const auto nearly_ones = [](const Shape& shape) { return (random_map(shape, Rng(1)) / 64) + 1; };
    expect_like_plain({shapes.window}, nearly_ones(shapes.input), nearly_ones(shapes.weight()),
                      nearly_ones(output_shape(shapes)));
  }
}

TEST(OwnConvolution, ANanStaysInItsSample) {
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    for (const Shapes& shapes :
         {Shapes{{3, 64, 2, 12, 12}, 64, cube(3, 3, 1)}, Shapes{{3, 3, 9, 9}, 8, cube(2, 1, 1)}}) {
      const Tensor input = random_map(shapes.input, Rng(3)).to(type);
      input[1].fill_(NAN);
      const Tensor output = kOwnConvolution.forward({shapes.window}, input, random_map(shapes.weight(), Rng(4)));
      EXPECT_TRUE(output[1].isnan().all().item<bool>());
      EXPECT_TRUE((output[0] + output[2]).isfinite().all().item<bool>());
    }
  }
}

}  // namespace
}  // namespace candor::ops
