#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "data/clips/crops.h"
#include "recipes/video/model.h"
#include "recipes/video/pixel_scale.h"

namespace candor::video {
namespace {

using testing::ElementsAre;

// The counts are those of tests/support/reference_models.py, for 400 classes and from the shallowest.
TEST(Models, EveryFamilyAndDepthHasPyTorchsParameters) {
  const std::map<std::string, std::vector<int64_t>> expected = {
      {"resnet", {14'604'624, 33'409'104, 63'718'736, 47'018'576, 86'064'720, 118'223'440, 127'423'056}},
      {"preresnet", {14'603'728, 33'408'208, 63'717'840, 47'014'608, 86'060'752, 118'219'472, 127'419'088}},
      {"resnet2p1d", {14'608'044, 33'421'164, 63'747'500, 47'035'382, 86'101'110, 118'277'110, 127'485'942}},
      {"wideresnet", {158'248'272, 296'467'792, 410'299'728, 442'838'352}},
      {"resnext", {26'685'264, 48'340'816, 66'178'896, 71'290'704}},
      {"densenet", {11'696'528, 19'252'624, 26'143'120, 41'365'392}},
  };
  for (const auto& [family, counts] : expected) {
    std::vector<int64_t> actual;
    for (const Depth& depth : depths_of(family)) {
      actual.push_back(build_model({.architecture = {.family = family, .depth = depth.depth, .outputs = 400}})
                           ->parameters.element_count());
    }
    EXPECT_EQ(actual, counts) << family;
  }
}

TEST(Windows, AShortOneRepeatsFromItsBeginning) {
  EXPECT_THAT(window_frames(0, 3, {.frames = 5}), ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(window_frames(4, 9, {.frames = 4, .stride = 2}), ElementsAre(4, 6, 8, 4));
}

TEST(Windows, ValidationSpreadsThemAsTheOldToolDoes) {
  EXPECT_THAT(spread_starts(100, {}, 3, true), ElementsAre(0, 42, 84));
  EXPECT_THAT(spread_starts(40, {}, 3, false), ElementsAre(0, 12, 24, 36));
  EXPECT_THAT(spread_starts(2, {}, 3, true), ElementsAre(0, 1));
  EXPECT_THAT(spread_starts(100, {}, 1, true), ElementsAre(42));
}

TEST(Windows, TrainingStartsAnywhereThatOneFits) {
  Rng rng(1);
  std::set<int64_t> starts;
  for (int i = 0; i < 200; ++i) starts.insert(random_start(20, {}, rng));
  EXPECT_THAT(starts, ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(random_start(1, {}, rng), 0);
}

TEST(Crops, StayInsideAnyFrame) {
  Rng rng(2);
  for (int i = 0; i < 5000; ++i) {
    const FrameSize frame{static_cast<int>(1 + rng.below(i % 2 == 0 ? 4 : 2000)), static_cast<int>(1 + rng.below(500))};
    for (const media::Region& region :
         {random_crop(frame, 0.25, 0.75, rng), centre_crop(frame, 112), corner_crop(frame, rng.uniform(), "br")}) {
      EXPECT_GE(std::min(region.left, region.top), 0);
      EXPECT_GT(std::min(region.width, region.height), 0);
      EXPECT_LE(std::max(region.left + region.width, region.top + region.height), 1 + 1e-12);
    }
  }
}

TEST(Crops, ACornerIsASquareOfTheShortSide) {
  const media::Region region = corner_crop({320, 240}, 0.5, "tr");
  EXPECT_THAT((std::array{region.left * 320, region.top, region.width * 320, region.height * 240}),
              ElementsAre(200, 0, 120, 120));
}

TEST(PixelScale, FollowsEachGenerationsFlags) {
  const auto of_white = [](const PixelFlags& flags) {
    return (255 - pixel_scale(flags).mean[0]) / pixel_scale(flags).deviation[0];
  };
  EXPECT_NEAR(of_white({}), (1 - 0.4345) / 0.2768, 1e-9);
  EXPECT_NEAR(of_white({.divide_by_deviation = false, .range = 255}), 255 * (1 - 0.4345), 1e-9);
  EXPECT_NEAR(of_white({.generation = Generation::Of2018}), 255 - 114.7748, 1e-9);
  EXPECT_NEAR(of_white({.generation = Generation::Of2018, .statistics = "kinetics", .divide_by_deviation = true}),
              (255 - 110.63666788) / 38.7568578, 1e-9);
  EXPECT_NEAR(of_white({.generation = Generation::Of2018, .subtract_mean = false, .range = 1}), 1, 1e-9);
}

}  // namespace
}  // namespace candor::video
