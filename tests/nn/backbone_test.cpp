#include "nn/backbone.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "ops/random.h"
#include "support/verdicts.h"

namespace candor::nn {
namespace {

const ResNetSpec kImageResNet18{.stem = {.axes = 2}, .blocks = {2, 2, 2, 2}, .widths = {64, 128, 256, 512}};

TEST(Backbone, WithTwoAxesItIsTorchvisionsResNet) {
  Parameters parameters;
  const Backbone backbone = resnet(parameters, kImageResNet18);
  EXPECT_EQ(parameters.element_count(), 11'689'512 - 513'000);  // torchvision's count, less its head

  parameters.initialise({}, Rng(1), at::kCPU);
  TestKernels test;
  const Tensor map = backbone.layers(ops::random_normal({2, 3, 64, 96}, 1, Rng(2)), {.kernels = test.kernels});
  EXPECT_THAT(map.sizes().vec(), testing::ElementsAre(2, 512, 2, 3));
}

TEST(Backbone, ConvolutionsStartFromKaimingsNormalByFanOut) {
  Parameters parameters;
  convolution(parameters, "conv", {.inputs = 16, .outputs = 128, .size = {3, 3, 3}, .stride = {1, 1, 1}});
  parameters.initialise({}, Rng(1), at::kCPU);
  const Tensor weight = parameters.all().front().value;
  EXPECT_NEAR(weight.std().item<double>(), std::sqrt(2.0 / (128 * 27)), 3e-4);
  EXPECT_NEAR(weight.mean().item<double>(), 0, 4e-4);
}

}  // namespace
}  // namespace candor::nn
