#include "recipes/segment/overlay.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "media/thumbnail.h"

namespace candor::segment {

int32_t tint_of(int32_t label) {
  constexpr std::array<int32_t, 8> kTints = {0xff3b30, 0x00c8ff, 0xffd60a, 0x34c759,
                                             0xd94dff, 0xff9500, 0x5e5cff, 0xff7eb6};
  return label > 0 ? kTints.at((label - 1) % kTints.size()) : label == 0 ? 0 : 0x9aa3b2;
}

void lay_over(media::Image& image, const Grid& classes) {
  for (int y = 0; y < classes.height; ++y) {
    for (int x = 0; x < classes.width; ++x) {
      const int32_t* label = &classes.cells[(int64_t{y} * classes.width) + x];
      if (*label == 0) continue;
      const auto differs = [&](bool is_inside, int step) { return is_inside && label[step] != *label; };
      const bool is_edge = differs(x > 0, -1) || differs(x + 1 < classes.width, 1) || differs(y > 0, -classes.width) ||
                           differs(y + 1 < classes.height, classes.width);
      for (int channel = 0; channel < 3; ++channel) {
        uint8_t& shade = image.row(y)[(3 * x) + channel];
        const int tint = (tint_of(*label) >> (16 - (8 * channel))) & 255;
        shade = static_cast<uint8_t>(is_edge ? tint : std::lrint(shade + (0.3 * (tint - shade))));
      }
    }
  }
}

Grid sampled(const Grid& classes, int height, int width) {
  Grid result{height, width};
  result.cells.reserve(int64_t{height} * width);
  for (int64_t y = 0; y < height; ++y) {
    const int32_t* row = &classes.cells[((2 * y) + 1) * classes.height / (2 * height) * classes.width];
    for (int64_t x = 0; x < width; ++x) result.cells.push_back(row[((2 * x) + 1) * classes.width / (2 * width)]);
  }
  return result;
}

std::vector<int32_t> miniature_of(const Grid& classes) {
  const auto [width, height] = media::fitted(classes.width, classes.height, kPanelSide);
  const Grid small = sampled(classes, height, width);
  std::vector<int32_t> runs = {height, width};
  for (auto run = small.cells.begin(); run != small.cells.end(); run += runs.back()) {
    const auto end = std::find_if(run, small.cells.end(), [&](int32_t label) { return label != *run; });
    runs.insert(runs.end(), {*run, static_cast<int32_t>(end - run)});
  }
  return runs;
}

Grid grid_from_miniature(std::span<const int32_t> runs) {
  Grid grid{runs[0], runs[1]};
  for (size_t i = 2; i < runs.size(); i += 2) grid.cells.insert(grid.cells.end(), runs[i + 1], runs[i]);
  return grid;
}

}  // namespace candor::segment
