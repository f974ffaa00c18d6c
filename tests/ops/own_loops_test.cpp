// candor's own norms, biases and pooling against their references in double precision, on each instruction set.
#include <ATen/Parallel.h>
#include <gtest/gtest.h>

#include <set>

#include "ops/batch_norm.h"
#include "ops/cases.h"
#include "ops/random.h"
#include "ops/verify.h"
#include "support/simd_targets.h"
#include "support/verdicts.h"

namespace candor::ops {
namespace {

// A result in bf16 is off by up to 2^-8 from its rounding alone, and so is a gradient that is summed after it.
void expect_like_reference(const Call& call) {
  on_every_target([&] {
    for (const auto& [result, error] : compare_with_reference(call, Route::Own))
      EXPECT_LT(error, call.type() == at::kFloat ? 1e-4 : 4e-3) << call.key() << ": " << result;
  });
}

TEST(OwnLoops, AgreeWithTheirReferences) {
  std::set<std::string_view> tried;
  const std::set<std::string_view> wanted = {"batch norm",  "batch norm with ReLU", "bias with ReLU",
                                             "max pooling", "convolution bias",     "local response norm",
                                             "mean pooling"};
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
    for (const auto& [call, python] : kernel_cases(type, Rng(5))) {
      if (!wanted.contains(call.kernel->name) || first_route(call, true) != Route::Own) continue;
      tried.insert(call.kernel->name);
      expect_like_reference(call);
    }
  }
  EXPECT_EQ(tried, wanted);
}

TEST(OwnLoops, BatchNormDoesNotDependOnTheThreads) {
  const int threads = at::get_num_threads();
  const Tensor map = random_normal({4, 24, 40, 40}, 1, Rng(1));
  const auto normalised = [&](int count) {
    at::set_num_threads(count);
    const auto vector = [](uint64_t seed) { return random_uniform({24}, 1, 2, Rng(seed)); };
    return fused_norm(map, {vector(1), vector(2), vector(3), vector(4)}, true, false, {});
  };
  EXPECT_TRUE(normalised(1).equal(normalised(3)));
  at::set_num_threads(threads);
}

TEST(OwnLoops, MaxPoolingHidesNoNaN) {
  TestKernels test;
  const Tensor map = random_normal({1, 20, 4, 4}, 1, Rng(1));
  map[0][17][1][0] = NAN;
  on_every_target([&] {
    const Tensor is_nan = max_pool({test.kernels, "pool"}, map, {{2, 2}, {2, 2}, {0, 0}}).isnan();
    EXPECT_TRUE(is_nan[0][17][0][0].item<bool>());
    EXPECT_EQ(is_nan.sum().item<int64_t>(), 1);
  });
}

TEST(Routes, OnlyTheNamedLayersTrainOnLibtorch) {
  TestKernels test;
  test.kernels.use_library_for({"second", "missing"});
  const Tensor map = random_normal({2, 4, 6, 6}, 1, Rng(1));
  const Tensor weight = random_normal({4, 4, 3, 3}, 1, Rng(2)).requires_grad_();
  for (const char* layer : {"first", "second"}) convolution({test.kernels, layer}, map, weight, {1, 1}, {1, 1});
  ASSERT_TRUE(test.kernels.verify_pending());
  std::set<Route> routes;
  for (const auto& [key, verdict] : test.verdicts) routes.insert(verdict.route.value());
  EXPECT_EQ(routes, (std::set{Route::Own, Route::Library}));
  EXPECT_TRUE(test.kernels.raced_calls().contains("first"));
  EXPECT_FALSE(test.kernels.raced_calls().contains("second"));
  EXPECT_EQ(test.kernels.unused_library_layers(), std::set<std::string>{"missing"});
}

}  // namespace
}  // namespace candor::ops
