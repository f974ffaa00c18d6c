#include <gtest/gtest.h>

#include <cmath>

#include "data/masks/warp.h"
#include "data/readers/masks/names.h"

namespace candor::segment {
namespace {

Grid random_blocks(int height, int width, Rng rng) {
  Grid grid{height, width};
  for (int i = 0; i < height * width; ++i) {
    grid.cells.push_back(static_cast<int32_t>(rng.fork(i / width / 3).fork(i % width / 3).below(4)) + kIgnored);
  }
  return grid;
}

media::FloatImage one_hot(const Grid& grid) {
  media::FloatImage planes(4, grid.height, grid.width);
  for (size_t i = 0; i < grid.cells.size(); ++i) planes.plane(grid.cells[i] - kIgnored)[i] = 1;
  return planes;
}

void expect_largest_wins(const Grid& grid, const media::FloatImage& shares) {
  ASSERT_EQ(std::ssize(grid.cells), shares.area());
  for (size_t i = 0; i < grid.cells.size(); ++i) {
    for (int other = 0; other < shares.channels; ++other)
      ASSERT_GE(shares.plane(grid.cells[i] - kIgnored)[i] + 1e-4, shares.plane(other)[i]);
  }
}

TEST(Masks, FollowTheirImagesThroughAnyResizeAndWarp) {
  Rng rng(1);
  const auto side = [&] { return static_cast<int>(1 + rng.below(40)); };
  for (int round = 0; round < 60; ++round) {
    const Grid grid = random_blocks(side(), side(), rng.fork(round));
    const int height = side();
    const int width = side();
    const auto filter = static_cast<media::Filter>(round % 3);
    expect_largest_wins(resized(grid, height, width, filter), media::resized(one_hot(grid), height, width, filter));
    const Pose pose = Augmentation{true, true, 180, 5}.draw(height, width, grid.height, grid.width, rng.fork(round));
    expect_largest_wins(warped(grid, pose), warped(one_hot(grid), pose));
  }
}

TEST(Augmentation, DrawsWhatItsSettingsSay) {
  double flips = 0;
  double squares = 0;
  double widest = 0;
  constexpr int kRounds = 200;
  for (int round = 0; round < kRounds; ++round) {
    const Pose pose = Augmentation{true, false, 2.5, 3}.draw(112, 144, 112, 144, Rng(round));
    EXPECT_FALSE(pose.flips_down || pose.top != 0 || pose.left != 0);
    flips += pose.flips_across ? 1 : 0;
    widest = std::max(widest, std::abs(pose.degrees));
    for (const float shift : pose.shifts.values)
      squares += shift * shift / static_cast<double>(pose.shifts.values.size());
  }
  EXPECT_NEAR(flips / kRounds, 0.5, 0.1);
  EXPECT_NEAR(widest, 2.45, 0.05);
  EXPECT_NEAR(std::sqrt(squares / kRounds), 3, 0.6);
}

TEST(Names, TellAPatientOnlyWhereANumberComesBeforeTheLast) {
  EXPECT_EQ(parse_name("12_3_mask.tif").group, "12");
  EXPECT_EQ(parse_name("images/case07-slice3.png").group, "case07");
  EXPECT_EQ(parse_name("train/anna/masks/3.png").group, "anna");
  EXPECT_EQ(parse_name("scan_01.png").group, "");
  EXPECT_EQ(parse_name("7.png").group, "");
}

}  // namespace
}  // namespace candor::segment
