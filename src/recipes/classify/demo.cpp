#include <fmt/format.h>

#include <cmath>

#include "media/codecs.h"
#include "media/raw_image.h"
#include "ops/rng.h"
#include "recipes/classify/recipe.h"

namespace candor::classify {
namespace {

media::RawImage draw_shape(bool is_ring, Rng rng) {
  constexpr int kSide = 32;
  const double radius = rng.uniform(8, 12);
  const double centre_x = rng.uniform(13, 19);
  const double centre_y = rng.uniform(13, 19);
  media::RawImage image{.planes = media::FloatImage(1, kSide, kSide)};
  for (int i = 0; i < kSide * kSide; ++i) {
    const auto [y, x] = std::div(i, kSide);
    const double distance = std::hypot(x - centre_x, y - centre_y);
    const bool is_inked = distance < radius && (!is_ring || distance > radius - 3);
    image.planes.values[i] = static_cast<float>((is_inked ? 180 : 20) + rng.below(50));
  }
  return image;
}

}  // namespace

Demo write_demo(const Path& folder) {
  std::string table = "path,label\n";
  for (int i = 0; i < 120; ++i) {
    const std::string label = i % 2 == 0 ? "disc" : "ring";
    const std::string name = fmt::format("shapes/{}/{}/{:03}.png", i % 10 < 8 ? "train" : "val", label, i);
    make_folder((folder / name).parent_path());
    media::write_png(folder / name, draw_shape(label == "ring", Rng(1).fork(i)));
    table += fmt::format("{},{}\n", name, label);
  }
  write_file(folder / "faulty.csv", table + "shapes/train/ring/121.png,ring\n");
  const auto flags = [](const Path& data) {
    return std::vector<std::string>{"--data", data, "--model", "resnet10", "--epochs", "8"};
  };
  return {.story = "Each image shows a disc or a ring.\nThe list of labels names an image that was deleted.",
          .faulty_flags = flags(folder / "faulty.csv"),
          .healthy_flags = flags(folder / "shapes")};
}

}  // namespace candor::classify
