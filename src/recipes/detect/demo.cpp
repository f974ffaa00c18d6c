#include <fmt/format.h>

#include "data/boxes/box.h"
#include "media/codecs.h"
#include "recipes/detect/recipe.h"

namespace candor::detect {
namespace {

constexpr int kDemoWidth = 128;
constexpr int kDemoHeight = 96;

std::string object_xml(const char* name, const Box& box) {
  return fmt::format(
      "  <object>\n    <name>{}</name>\n"
      "    <bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>\n  </object>\n",
      name, box.x1 + 1, box.y1 + 1, box.x2 + 1, box.y2 + 1);
}

void paint_shape(media::FloatImage& planes, const Box& box, bool is_ball, Rng& rng) {
  const std::array colour = is_ball ? std::array{230, 120, 40} : std::array{60, 110, 220};
  for (auto y = static_cast<int>(box.y1); y <= box.y2; ++y) {
    for (auto x = static_cast<int>(box.x1); x <= box.x2; ++x) {
      if (is_ball &&
          std::hypot(((2 * x) - box.x1 - box.x2) / box.width(), ((2 * y) - box.y1 - box.y2) / box.height()) > 1)
        continue;
      for (int c = 0; c < 3; ++c) planes.row(c, y)[x] = static_cast<float>(colour.at(c) + rng.uniform(-20, 20));
    }
  }
}

// Returns the objects' XML. Each half of the image may hold one.
std::string write_scene(const Path& file, Rng rng) {
  media::RawImage image{.planes = {3, kDemoHeight, kDemoWidth}};
  for (float& value : image.planes.values) value = static_cast<float>(rng.uniform(90, 150));
  std::string objects;
  for (const int64_t left : {0, kDemoWidth / 2}) {
    if (rng.below(6) == 0) continue;
    const int64_t width = 28 + rng.below(24);
    const int64_t height = 28 + rng.below(24);
    const auto x = static_cast<double>(left + rng.below((kDemoWidth / 2) - width));
    const auto y = static_cast<double>(rng.below(kDemoHeight - height));
    const Box box{x, y, x + static_cast<double>(width - 1), y + static_cast<double>(height - 1)};
    const bool is_ball = rng.coin();
    paint_shape(image.planes, box, is_ball, rng);
    objects += object_xml(is_ball ? "ball" : "crate", box);
  }
  media::write_png(file, image);
  return objects;
}

}  // namespace

Demo write_demo(const Path& folder) {
  const Path healthy = folder / "shapes";
  const Path faulty = folder / "shapes-as-labelled";
  for (const Path& root : {healthy, faulty}) {
    for (const char* part : {"Annotations", "JPEGImages", "ImageSets/Main"}) make_folder(root / part);
    std::map<std::string, std::string> sets;
    for (int index = 0; index < 60; ++index) {
      const std::string name = fmt::format("scene_{:02}", index);
      std::string objects = write_scene(root / "JPEGImages" / (name + ".png"), Rng(1).fork(index));
      if (root == faulty && index == 17) objects += object_xml("ball", {70, 41, 70, 41});
      write_file(root / "Annotations" / (name + ".xml"), "<annotation>\n" + objects + "</annotation>\n");
      sets[index < 48 ? "train.txt" : "val.txt"] += name + "\n";
    }
    for (const auto& [name, text] : sets) write_file(root / "ImageSets/Main" / name, text);
  }
  const auto flags = [](const Path& root) {
    return std::vector<std::string>{"--voc", root, "--width", "8", "--scale", "96", "--epochs", "30", "--lr", "0.004"};
  };
  return {.story =
              "Each picture shows up to two balls and crates to find.\n"
              "In one of the 60 annotations, a stray click has left a box with no size.",
          .faulty_flags = flags(faulty),
          .healthy_flags = flags(healthy)};
}

}  // namespace candor::detect
