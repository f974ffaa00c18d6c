#include "nn/layers.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "nn/export.h"
#include "ops/random.h"
#include "support/verdicts.h"

namespace candor::nn {
namespace {

TEST(Layers, ConvolutionsStartFromKaimingsNormalByFanOut) {
  Parameters parameters;
  convolution(parameters, "conv", {.inputs = 16, .outputs = 128, .size = {3, 3, 3}, .stride = {1, 1, 1}});
  parameters.initialise({}, Rng(1), at::kCPU);
  const Tensor weight = parameters.all().front().value;
  EXPECT_NEAR(weight.std().item<double>(), std::sqrt(2.0 / (128 * 27)), 3e-4);
  EXPECT_NEAR(weight.mean().item<double>(), 0, 4e-4);
}

TEST(Layers, AFusedLayerComputesWhatItsPartsDo) {
  const ConvolutionSpec spec{.inputs = 4, .outputs = 4, .size = {3, 3}, .stride = {1, 1}, .bias = true};
  Parameters of_fused;
  Parameters of_parts;
  const ResidualLayer fused = convolution_norm_relu(of_fused, "conv", "bn", spec);
  const Layer parts = sequence({convolution(of_parts, "conv", spec), batch_norm(of_parts, "bn", 4)});
  for (Parameters* parameters : {&of_fused, &of_parts})
    parameters->initialise({{"conv.bias", ops::random_normal({4}, 1, Rng(3))}}, Rng(1), at::kCPU);

  TestKernels test;
  const Value input = ops::random_normal({2, 4, 5, 6}, 1, Rng(2));
  for (const bool training : {true, false}) {
    const StepContext context{.kernels = test.kernels, .training = training};
    const Value expected = relu("relu")(add(parts(input, context), input), context);
    EXPECT_TRUE(fused(input, input, context).tensor().allclose(expected.tensor(), 1e-4, 1e-4)) << training;
  }
}

TEST(Layers, ALayerExportsUnlessAPrimitiveHasNoOnnxForm) {
  Parameters parameters;
  const Layer layer = sequence({linear(parameters, "fc", 3, 2), relu("activation")});
  parameters.initialise({}, Rng(1), at::kCPU);
  onnx::Graph graph;
  const onnx::Value input = graph.input("x", onnx::Element::Float32, {"batch", 3}, "");
  EXPECT_EQ(layer(input).name, "activation/Relu");

  const Layer custom = primitive("custom", [](const Tensor& tensor, const StepContext&) { return tensor; });
  EXPECT_THROW(sequence({layer, custom})(input), Fault);
}

}  // namespace
}  // namespace candor::nn
