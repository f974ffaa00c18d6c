#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "rules/finite.h"
#include "rules/indices.h"

namespace candor::rules {
namespace {

TEST(AllFinite, FindsOneFlawAtAnyPlaceInAnyType) {
  const std::vector<std::pair<at::ScalarType, double>> largest = {
      {at::kHalf, 65504}, {at::kBFloat16, 3.3e38}, {at::kFloat, 3.4e38}, {at::kDouble, 1.7e308}};
  for (const auto& [type, value] : largest) {
    for (const int64_t size : {0, 1, 3, 64, 129, 263}) {
      const at::Tensor clean = at::full({size}, size % 2 == 0 ? value : -value, at::kDouble).to(type);
      EXPECT_TRUE(all_finite(clean)) << type << ", size " << size;
      for (int64_t planted = 0; planted < size; ++planted) {
        const at::Tensor flawed = clean.clone();
        flawed[planted].fill_(planted % 3 == 0 ? NAN : planted % 3 == 1 ? INFINITY : -INFINITY);
        EXPECT_FALSE(all_finite(flawed)) << type << ", size " << size << ", at " << planted;
        EXPECT_EQ(all_finite(flawed.slice(0, 0, size, 2)), planted % 2 == 1);
      }
    }
  }
}

TEST(Outliers, TheWorstComesFirstAndTheIgnoredLabelIsLeftOut) {
  const auto found = find_outliers(at::tensor({0, 3, -100, 9, -1, 2}), label_range(3, -100));
  ASSERT_TRUE(found);
  EXPECT_EQ(found->worst, 9);
  EXPECT_EQ(found->count, 3);
  EXPECT_THAT(found->elements, testing::ElementsAre(3, 1, 4));
  EXPECT_FALSE(find_outliers(at::tensor({-3, 2}), index_range(3, true)));
}

TEST(Outliers, NanIsNoProbability) {
  const at::Tensor values = at::tensor({0.0F, 1.0F, NAN, 7.0F, 0.25F});
  EXPECT_TRUE(std::isnan(find_outliers(values, kProbabilities)->worst));
  EXPECT_TRUE(made_safe(values, kProbabilities).equal(at::tensor({0.0F, 1.0F, 1.0F, 1.0F, 0.25F})));
}

TEST(MadeSafe, ChangesTheOutliersAndNothingElse) {
  at::Generator generator = at::detail::createCPUGenerator(1);
  for (const at::ScalarType type : {at::kLong, at::kInt, at::kByte}) {
    for (const Range& range : {label_range(5, -100), label_range(5, 7), label_range(300), index_range(4, true)}) {
      const at::Tensor values = at::empty({200}, at::kLong).random_(-101, 12, generator).to(type);
      const at::Tensor safe = made_safe(values, range);
      const auto is_inside = [&](int64_t v) { return (v >= range.lowest && v <= range.highest) || v == range.ignored; };
      for (int64_t i = 0; i < values.numel(); ++i) {
        EXPECT_TRUE(is_inside(safe[i].item<int64_t>()));
        EXPECT_EQ(safe[i].equal(values[i]), is_inside(values[i].item<int64_t>()));
      }
    }
  }
}

}  // namespace
}  // namespace candor::rules
