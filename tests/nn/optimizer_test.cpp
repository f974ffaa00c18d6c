#include "nn/optimizer.h"

#include <ATen/ops/embedding.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>

#include "ops/random.h"

namespace candor::nn {
namespace {

TEST(Optimizer, TheUsedRowsOfATableGiveItsGradientsWholeNorm) {
  const Tensor table = ops::random_normal({9, 4}, 1, Rng(1)).requires_grad_();
  const Tensor rows = at::tensor(Shape{7, 2, 7, 0, 2, 7}).view({2, 3});
  at::embedding(table, rows).square().sum().backward();
  const Optimizer optimizer({}, {{"table", table}});
  EXPECT_TRUE(optimizer.gradient_norms({{"table", rows}}).allclose(table.grad().norm()));
}

}  // namespace
}  // namespace candor::nn
