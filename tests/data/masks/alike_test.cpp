#include "data/masks/near_copies.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "ops/rng.h"

namespace candor::segment {
namespace {

using Pairs = std::set<std::pair<const MaskSample*, const MaskSample*>>;

// Each is one of `kinds` patterns of blocks, with more or less noise.
Samples sketched(int count, int kinds, int most_noise) {
  Samples samples(count);
  Rng rng(1);
  for (MaskSample& sample : samples) {
    const Rng kind = Rng(2).fork(rng.below(kinds));
    const int64_t noise = 1 + rng.below(most_noise);
    for (int i = 0; i < kSketchSide * kSketchSide; ++i)
      sample.image.sketch += static_cast<char>('0' + kind.fork(i / 64).fork(i % 16 / 4).below(48) + rng.below(noise));
  }
  return samples;
}

double correlation_of(const std::string& a, const std::string& b) {
  const auto covariance = [](const std::string& x, const std::string& y) {
    double xs = 0, ys = 0, products = 0;
    for (size_t i = 0; i < x.size(); ++i) xs += x[i], ys += y[i], products += x[i] * y[i];
    return products - (xs * ys / static_cast<double>(x.size()));
  };
  return covariance(a, b) / std::sqrt(covariance(a, a) * covariance(b, b));
}

TEST(Alike, AreThePairsThatTryingAllWouldFind) {
  Samples samples = sketched(200, 12, 9);
  samples[7].image.sketch = samples[8].image.sketch = std::string(samples[7].image.sketch.size(), '0');
  Pairs expected;
  for (const MaskSample& second : samples) {
    for (const MaskSample* first = samples.data(); first != &second; ++first) {
      if (correlation_of(first->image.sketch, second.image.sketch) >= 0.99) expected.emplace(first, &second);
    }
  }
  Pairs found;
  for_each_alike(samples,
                 [&](const MaskSample& first, const MaskSample& second, float) { found.emplace(&first, &second); });
  EXPECT_GT(expected.size(), 200);
  EXPECT_EQ(found, expected);
}

TEST(Alike, AmongThousandsOfOneKindTheWorkIsBoundedAndACopyIsStillFound) {
  Samples samples = sketched(5000, 1, 4);
  samples.front().image.sketch[0] += 5;
  samples.back() = samples.front();
  int64_t visits = 0;
  bool saw_copy = false;
  for_each_alike(samples, [&](const MaskSample& first, const MaskSample& second, float) {
    ++visits;
    saw_copy = saw_copy || (&first == &samples.front() && &second == &samples.back());
  });
  EXPECT_LE(visits, 2048 * std::ssize(samples));
  EXPECT_TRUE(saw_copy);
}

}  // namespace
}  // namespace candor::segment
