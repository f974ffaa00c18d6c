#include "media/resample.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "media/decoded_image.h"

namespace candor::media {
namespace {

// No bytes follow the last row, so that a sanitizer sees a read past it.
std::vector<uint8_t> noise_for(ImageView& picture, std::mt19937& random) {
  std::vector<uint8_t> bytes((picture.height - 1) * picture.row_bytes + picture.width * picture.channels);
  for (uint8_t& byte : bytes) byte = random() % 3 == 0 ? 255 : random() % 256;
  picture.pixels = bytes.data();
  return bytes;
}

double triangle(int source, int source_size, double start, double length, int target, int target_size) {
  const double step = length * source_size / target_size;
  const double centre = start * source_size + (target + 0.5) * step;
  return std::max(0.0, 1 - std::abs(source + 0.5 - centre) / std::max(step, 1.0));
}

double reference(const ImageView& picture, const Region& region, int width, int height, int x, int y, int channel) {
  double sum = 0;
  double total = 0;
  for (int v = 0; v < picture.height; ++v) {
    const double down = triangle(v, picture.height, region.top, region.height, y, height);
    for (int u = 0; down > 0 && u < picture.width; ++u) {
      const double weight = down * triangle(u, picture.width, region.left, region.width, x, width);
      sum += weight * picture.pixels[v * picture.row_bytes + u * picture.channels + channel];
      total += weight;
    }
  }
  return sum / total;
}

TEST(Resample, RoundsTheBruteForceResult) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 300; ++trial) {
    ImageView picture{.width = up_to(trial % 5 == 0 ? 4 : 60), .height = up_to(40), .channels = 2 + trial % 2};
    picture.row_bytes = picture.width * picture.channels + trial % 7;
    const std::vector<uint8_t> bytes = noise_for(picture, random);
    Region region;
    if (trial % 4 != 0) {
      region.width = up_to(100) / 100.0;
      region.height = up_to(100) / 100.0;
      region.left = (1 - region.width) * (up_to(5) - 1) / 4;
      region.top = (1 - region.height) * (up_to(5) - 1) / 4;
    }
    const int width = up_to(24);
    const int height = up_to(12);
    const bool mirror = up_to(2) == 1;
    std::vector<uint8_t> out(static_cast<size_t>(width) * height * picture.channels);
    resample(picture, region, width, height, mirror, out.data());
    for (int i = 0; i < std::ssize(out); ++i) {
      const int x = i / picture.channels % width;
      const int y = i / picture.channels / width;
      ASSERT_NEAR(out[i],
                  reference(picture, region, width, height, mirror ? width - 1 - x : x, y, i % picture.channels), 0.56)
          << "trial " << trial << ", at " << x << ", " << y;
    }
  }
}

TEST(ResizedLinearly, InterpolatesBetweenTheFourNearestPixels) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  const auto side = [&] { return 1 + static_cast<int>(random() % 70); };
  for (int trial = 0; trial < 60; ++trial) {
    ImageView picture{.width = side(), .height = side(), .channels = trial % 2 == 0 ? 3 : 1};
    picture.row_bytes = picture.width * picture.channels;
    const std::vector<uint8_t> bytes = noise_for(picture, random);
    const Image image = resized_linearly(picture, side(), side());
    const ImageView out = image.view();
    const auto place = [](int i, int from, int to) {
      return std::clamp(((i + 0.5) * from / to) - 0.5, 0.0, from - 1.0);
    };
    for (int i = 0; i < out.height * out.width * out.channels; ++i) {
      const int row = i / (out.width * out.channels);
      const int within = i % (out.width * out.channels);
      const double y = place(row, picture.height, out.height);
      const double x = place(within / out.channels, picture.width, out.width);
      const auto at = [&](double v, double u) {
        return 1.0 * bytes[(std::lround(v) * picture.row_bytes) + (std::lround(u) * out.channels) + (i % out.channels)];
      };
      const auto along = [&](double v) {
        return std::lerp(at(v, std::floor(x)), at(v, std::ceil(x)), x - std::floor(x));
      };
      ASSERT_NEAR(out.pixels[(row * out.row_bytes) + within],
                  std::lerp(along(std::floor(y)), along(std::ceil(y)), y - std::floor(y)), 1);
    }
  }
}

TEST(Resample, CopiesAtScaleOne) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  ImageView picture{.width = 171, .height = 128, .channels = 3, .row_bytes = 171 * 3};
  const std::vector<uint8_t> bytes = noise_for(picture, random);
  std::vector<uint8_t> out(112UL * 112 * 3);
  for (int left = 0; left <= 171 - 112; ++left) {
    resample(picture, {left / 171.0, 7 / 128.0, 112 / 171.0, 112 / 128.0}, 112, 112, false, out.data());
    for (int y = 0; y < 112; ++y) {
      ASSERT_TRUE(std::ranges::equal(std::span(out).subspan(y * 336, 336),
                                     std::span(bytes).subspan(((y + 7) * 171 + left) * 3, 336)));
    }
  }
}

TEST(Resample, RejectsARegionOutsideThePicture) {
  std::vector<uint8_t> bytes(3);
  const ImageView picture{bytes.data(), 1, 1, 3, 3};
  for (const Region& region : {Region{.left = 0.5}, Region{.top = -0.1}, Region{.width = 0}, Region{.height = NAN}}) {
    EXPECT_THROW(resample(picture, region, 1, 1, false, bytes.data()), std::invalid_argument);
  }
}

}  // namespace
}  // namespace candor::media
