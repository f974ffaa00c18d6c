#include "media/float_image.h"

#include <algorithm>
#include <cmath>

namespace candor::media {
namespace {

// The filter taps of one output pixel, which is a weighted sum of consecutive source pixels.
struct Taps {
  int first = 0;
  std::vector<float> weights;
};

double triangle(double x) { return std::max(0.0, 1 - std::abs(x)); }

double catmull_rom(double signed_x) {
  const double x = std::abs(signed_x);
  if (x < 1) return (((1.5 * x) - 2.5) * x * x) + 1;
  return x < 2 ? ((((x - 5) * x) + 8) * x - 4) * -0.5 : 0;
}

Taps antialiased_taps(int source_size, int size, int index, bool is_cubic) {
  const double step = static_cast<double>(source_size) / size;
  const double stretch = std::max(step, 1.0);
  const double radius = stretch * (is_cubic ? 2 : 1);
  const double centre = (index + 0.5) * step;
  Taps taps{.first = std::max(0, static_cast<int>(std::lround(centre - radius)))};
  const int end = std::min(source_size, static_cast<int>(std::lround(centre + radius)));
  taps.weights.reserve(end - taps.first);
  float total = 0;
  for (int i = taps.first; i < end; ++i) {
    total += taps.weights.emplace_back((is_cubic ? catmull_rom : triangle)((i + 0.5 - centre) / stretch));
  }
  for (float& weight : taps.weights) weight /= total;
  return taps;
}

// Past an edge, pixels are extrapolated linearly from the last two.
Taps torch7_taps(int source_size, int size, int index) {
  const int last = source_size - 1;
  if (last == 0 || index == size - 1) return {last, {1}};
  const double position = index * static_cast<double>(last) / (size - 1);
  const int left = static_cast<int>(position);
  Taps taps{.first = std::max(0, left - 1)};
  taps.weights.resize(std::min(last, left + 2) - taps.first + 1);
  for (int i = left - 1; i <= left + 2; ++i) {
    const auto weight = static_cast<float>(catmull_rom(i - position));
    const int inside = std::clamp(i, 0, last);
    taps.weights[inside - taps.first] += i == inside ? weight : 2 * weight;
    if (i != inside) taps.weights[(2 * inside) - i - taps.first] -= weight;
  }
  return taps;
}

std::vector<Taps> taps_of_axis(int source_size, int size, Filter filter) {
  std::vector<Taps> all;
  all.reserve(size);
  for (int i = 0; i < size; ++i) {
    all.push_back(filter == Filter::Torch7Cubic ? torch7_taps(source_size, size, i)
                                                : antialiased_taps(source_size, size, i, filter == Filter::Cubic));
  }
  return all;
}

}  // namespace

FloatImage resized(const FloatImage& source, int height, int width, Filter filter) {
  if (source.height == height && source.width == width) return source;
  const std::vector<Taps> down = taps_of_axis(source.height, height, filter);
  const std::vector<Taps> across = taps_of_axis(source.width, width, filter);
  FloatImage result(source.channels, height, width);
  std::vector<float> blended(source.width);
  for (int channel = 0; channel < source.channels; ++channel) {
    for (int y = 0; y < height; ++y) {
      std::ranges::fill(blended, 0.0F);
      for (int from = down[y].first; const float weight : down[y].weights) {
        const float* row = source.row(channel, from++);
        for (size_t x = 0; x < blended.size(); ++x) blended[x] += weight * row[x];
      }
      for (float* out = result.row(channel, y); const Taps& taps : across) {
        float sum = 0;
        for (const float* in = &blended[taps.first]; const float weight : taps.weights) sum += weight * *in++;
        *out++ = sum;
      }
    }
  }
  return result;
}

}  // namespace candor::media
