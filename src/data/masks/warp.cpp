#include "data/masks/warp.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace candor::segment {
namespace {

// Displacements are drawn on a grid with this spacing in pixels, and interpolated in between.
constexpr int kElasticSpacing = 32;

struct Neighbours {
  std::array<int64_t, 4> pixels;
  std::array<float, 4> weights;
};

int64_t mirrored(int64_t position, int64_t size) {
  if (position >= 0 && position < size) return position;
  const int64_t folded = ((position % (2 * size)) + (2 * size)) % (2 * size);
  return folded < size ? folded : (2 * size) - 1 - folded;
}

Crop whole(int height, int width) { return {0, 0, height, width, height, width}; }

// Returns the start and length of the range within `reach` of `middle`, including the pixels reflected into it.
std::pair<int, int> span_around(double middle, double reach, int size) {
  const double low = std::floor(middle - reach);
  const double high = std::ceil(middle + reach);
  const auto first = static_cast<int>(std::clamp(std::min(low, (2.0 * size) - 1 - high), 0.0, size - 1.0));
  const auto last = static_cast<int>(std::clamp(std::max(high, -low), 0.0, size - 1.0));
  return {first, last - first + 1};
}

template <class Visit>
void for_each_pixel(const Pose& pose, const Crop& crop, const Visit& visit) {
  const double cosine = std::cos(pose.degrees * std::numbers::pi / 180);
  const double sine = std::sin(pose.degrees * std::numbers::pi / 180);
  const double middle_x = (pose.width - 1) / 2.0;
  const double middle_y = (pose.height - 1) / 2.0;
  for (int64_t row = 0, i = 0; row < pose.height; ++row) {
    for (int64_t column = 0; column < pose.width; ++column, ++i) {
      const double across = (column - middle_x) * (pose.flips_across ? -1 : 1);
      const double down = (row - middle_y) * (pose.flips_down ? -1 : 1);
      double x = pose.left + middle_x + (cosine * across) - (sine * down);
      double y = pose.top + middle_y + (sine * across) + (cosine * down);
      if (pose.shifts.channels > 0) {
        x += pose.shifts.values[i];
        y += pose.shifts.values[pose.shifts.area() + i];
      }
      const auto left = static_cast<int64_t>(std::floor(x));
      const auto top = static_cast<int64_t>(std::floor(y));
      const auto right_share = static_cast<float>(x - left);
      const auto lower_share = static_cast<float>(y - top);
      const std::array columns = {mirrored(left, crop.image_width) - crop.left,
                                  mirrored(left + 1, crop.image_width) - crop.left};
      const std::array rows = {(mirrored(top, crop.image_height) - crop.top) * crop.width,
                               (mirrored(top + 1, crop.image_height) - crop.top) * crop.width};
      visit(i, Neighbours{{rows[0] + columns[0], rows[0] + columns[1], rows[1] + columns[0], rows[1] + columns[1]},
                          {(1 - right_share) * (1 - lower_share), right_share * (1 - lower_share),
                           (1 - right_share) * lower_share, right_share * lower_share}});
    }
  }
}

}  // namespace

Crop Crop::around(const Pose& pose, int image_height, int image_width) {
  const double cosine = std::abs(std::cos(pose.degrees * std::numbers::pi / 180));
  const double sine = std::abs(std::sin(pose.degrees * std::numbers::pi / 180));
  const double half_height = (pose.height - 1) / 2.0;
  const double half_width = (pose.width - 1) / 2.0;
  float margin = 2;  // for the neighbours of each point, and for rounding
  for (const float shift : pose.shifts.values) margin = std::max(margin, 2 + std::abs(shift));
  const auto [top, height] =
      span_around(pose.top + half_height, (sine * half_width) + (cosine * half_height) + margin, image_height);
  const auto [left, width] =
      span_around(pose.left + half_width, (cosine * half_width) + (sine * half_height) + margin, image_width);
  return {top, left, height, width, image_height, image_width};
}

Pose Augmentation::draw(int height, int width, int image_height, int image_width, Rng rng) const {
  // A window that falls past an edge is moved inside. Otherwise pixels near the edges would seldom be sampled.
  const auto start = [&](int size, int image_size) {
    const int room = std::max(image_size - size, 0);
    return std::clamp(static_cast<int>(rng.below(room + (size / 2) + 1)) - (size / 4), 0, room);
  };
  Pose pose{.height = height,
            .width = width,
            .top = start(height, image_height),
            .left = start(width, image_width),
            .flips_across = rng.coin() && flips_across,
            .flips_down = rng.coin() && flips_down,
            .degrees = rng.uniform(-most_degrees, most_degrees)};
  if (elastic_pixels == 0) return pose;
  media::FloatImage knots(2, (height / kElasticSpacing) + 2, (width / kElasticSpacing) + 2);
  for (float& shift : knots.values)
    shift = static_cast<float>(rng.uniform(-1, 1) * std::numbers::sqrt3 * elastic_pixels);
  pose.shifts = media::resized(knots, height, width, media::Filter::Cubic);
  return pose;
}

media::FloatImage warped(const media::FloatImage& image, const Pose& pose, const std::optional<Crop>& crop) {
  media::FloatImage result(image.channels, pose.height, pose.width);
  for_each_pixel(pose, crop.value_or(whole(image.height, image.width)), [&](int64_t i, const Neighbours& near) {
    for (int channel = 0; channel < image.channels; ++channel) {
      const float* source = image.row(channel, 0);
      float sum = 0;
      for (size_t k = 0; k < near.pixels.size(); ++k) sum += near.weights[k] * source[near.pixels[k]];
      result.row(channel, 0)[i] = sum;
    }
  });
  return result;
}

Grid warped(const Grid& classes, const Pose& pose, const std::optional<Crop>& crop) {
  Grid result{pose.height, pose.width, std::vector<int32_t>(int64_t{pose.height} * pose.width)};
  for_each_pixel(pose, crop.value_or(whole(classes.height, classes.width)), [&](int64_t i, const Neighbours& near) {
    float most = 0;
    for (const int64_t candidate : near.pixels) {
      float votes = 0;
      for (size_t k = 0; k < near.pixels.size(); ++k)
        votes += classes.cells[near.pixels[k]] == classes.cells[candidate] ? near.weights[k] : 0;
      if (votes > most) result.cells[i] = classes.cells[candidate];
      most = std::max(most, votes);
      if (most > 0.5F) break;
    }
  });
  return result;
}

}  // namespace candor::segment
