#include "engine/eval/interval.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "ops/rng.h"

namespace candor {
namespace {

Interval of_hits(int hits, int trials) {
  GroupedMean mean;
  for (int i = 0; i < trials; ++i) mean.add(std::to_string(i), i < hits ? 1 : 0);
  return share_interval(mean.estimate());
}

// The ends are where the binomial tails are 2.5%, which is summed here term by term.
TEST(Interval, OfIndependentOutcomesIsClopperAndPearsons) {
  const auto at_most = [](int hits, int trials, double chance) {
    double sum = 0;
    double ways = 1;
    for (int k = 0; k <= hits; ways *= static_cast<double>(trials - k) / (k + 1), ++k)
      sum += ways * std::pow(chance, k) * std::pow(1 - chance, trials - k);
    return sum;
  };
  for (const int trials : {1, 2, 5, 40, 300}) {
    for (const int hits : {0, trials / 3, trials - 1, trials}) {
      const auto [low, high] = of_hits(hits, trials);
      EXPECT_NEAR(hits == 0 ? low : 1 - at_most(hits - 1, trials, low), hits == 0 ? 0 : 0.025, 1e-7);
      EXPECT_NEAR(hits == trials ? high : at_most(hits, trials, high), hits == trials ? 1 : 0.025, 1e-7);
    }
  }
}

TEST(Interval, OfAMeanIsStudents) {
  GroupedMean mean;
  for (const double value : {1, 2, 3, 4, 5}) mean.add("", value);
  const double margin = 2.7764451 * std::sqrt(2.5 / 5);  // the tables' quantile for four degrees of freedom
  EXPECT_NEAR(mean_interval(mean.estimate())[0], 3 - margin, 1e-6);
  EXPECT_NEAR(mean_interval(mean.estimate())[1], 3 + margin, 1e-6);
  const std::vector<double> without_each = {3.5, 3.25, 3, 2.75, 2.5};
  EXPECT_NEAR(jackknife(3, without_each).variance, mean.estimate().variance, 1e-12);
}

// Each patient has a chance of their own, so their samples are far from independent.
TEST(Interval, CoversTheTruthWhereSamplesComeInGroups) {
  constexpr int kDraws = 400;
  Rng rng(1);
  int by_groups = 0;
  int by_samples = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    GroupedMean grouped;
    GroupedMean ungrouped;
    for (int patient = 0; patient < 8; ++patient) {
      const double chance = rng.uniform(0.2, 1);
      for (int sample = 0; sample < 30; ++sample) {
        const double hit = rng.uniform(0, 1) < chance ? 1 : 0;
        grouped.add(std::to_string(patient), hit);
        ungrouped.add("", hit);
      }
    }
    const auto covers = [](Interval ends) { return ends[0] <= 0.6 && 0.6 <= ends[1] ? 1 : 0; };
    by_groups += covers(share_interval(grouped.estimate()));
    by_samples += covers(share_interval(ungrouped.estimate()));
  }
  EXPECT_GT(by_groups, 0.92 * kDraws);
  EXPECT_LT(by_samples, 0.7 * kDraws);
}

}  // namespace
}  // namespace candor
