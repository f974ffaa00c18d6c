#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "media/codecs.h"
#include "ops/rng.h"
#include "recipes/segment/recipe.h"

namespace candor::segment {
namespace {

constexpr int kSide = 64;

struct Oval {
  Oval(Rng& rng, double long_radius, double short_radius)
      : x(rng.uniform(14, kSide - 14)),
        y(rng.uniform(14, kSide - 14)),
        angle(rng.uniform(0, std::numbers::pi)),
        along(long_radius),
        across(short_radius) {}

  // The normalised distance from the centre, which is 1 on the edge.
  [[nodiscard]] double reach(int column, int row) const {
    const double dx = column - x;
    const double dy = row - y;
    return std::hypot(((dx * std::cos(angle)) + (dy * std::sin(angle))) / along,
                      ((dy * std::cos(angle)) - (dx * std::sin(angle))) / across);
  }

  double x, y, angle, along, across;
};

}  // namespace

// Writes speckled scans of ten patients, each with a dark oval to find among dark streaks.
Demo write_demo(const Path& folder) {
  const Path images = folder / "images";
  const Path masks = folder / "masks";
  const Path faulty_masks = folder / "masks-as-drawn";
  for (const Path& each : {images, masks, faulty_masks}) make_folder(each);
  for (int index = 0; index < 50; ++index) {
    Rng rng = Rng(1).fork(index);
    const double radius = rng.uniform(9, 14);
    const Oval nerve(rng, radius, 0.7 * radius);
    const Oval streak(rng, 28, 1.5);
    media::RawImage image{.planes = {1, kSide, kSide}};
    media::RawImage mask = image;
    media::RawImage soft = image;
    for (int i = 0; i < kSide * kSide; ++i) {
      const double reach = nerve.reach(i % kSide, i / kSide);
      const bool is_dark = reach < 1 || streak.reach(i % kSide, i / kSide) < 1;
      image.planes.values[i] = static_cast<float>((is_dark ? 70 : 140) * rng.uniform(0.5, 1.5));
      mask.planes.values[i] = reach < 1 ? 255 : 0;
      soft.planes.values[i] = static_cast<float>(255 * std::clamp(0.5 + (4 * (1 - reach)), 0.0, 1.0));
    }
    const std::string name = fmt::format("{}_{}", (index / 5) + 1, (index % 5) + 1);
    media::write_png(images / (name + ".png"), image);
    media::write_png(masks / (name + "_mask.png"), mask);
    media::write_png(faulty_masks / (name + "_mask.png"), name == "7_3" ? soft : mask);
  }
  const auto flags = [&](const Path& mask_folder) {
    return std::vector<std::string>{"--images", images, "--masks",  mask_folder, "--fold", "0",
                                    "--width",  "8",    "--epochs", "15",        "--lr",   "0.005"};
  };
  return {.story =
              "Each speckled scan shows a dark oval to find, and a dark streak to leave out.\n"
              "One of the 50 masks was drawn with a soft brush, so its edge is neither 0 nor 255.",
          .faulty_flags = flags(faulty_masks),
          .healthy_flags = flags(masks)};
}

}  // namespace candor::segment
