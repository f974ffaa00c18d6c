#include "media/colours.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace candor::media {
namespace {

bool is_constant(std::span<const float> values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

// 12-bit values in a 16-bit file may come with an alpha of as few bits.
float opaque_level(const RawImage& raster) {
  return raster.depth == Depth::Bytes ? 255 : std::ranges::max(raster.planes.plane(raster.planes.channels - 1));
}

std::vector<float> hidden_colour(const FloatImage& planes) {
  const std::span<const float> alpha = planes.plane(planes.channels - 1);
  const size_t first = std::ranges::find(alpha, 0.0F) - alpha.begin();
  std::vector<float> colour(planes.channels - 1);
  for (int channel = 0; first < alpha.size() && channel + 1 < planes.channels; ++channel) {
    const std::span<const float> plane = planes.plane(channel);
    colour[channel] = plane[first];
    for (size_t i = first; i < alpha.size(); ++i) {
      if (alpha[i] == 0 && plane[i] != plane[first]) return std::vector<float>(colour.size());
    }
  }
  return colour;
}

std::vector<float> background_of(const RawImage& raster) {
  const FloatImage& planes = raster.planes;
  const std::span<const float> alpha = planes.plane(planes.channels - 1);
  const float brightest = std::ranges::max(std::span(planes.values).first(planes.values.size() - alpha.size()));
  const float white = raster.depth == Depth::Bytes ? 255 : brightest > 0 ? brightest : opaque_level(raster);
  std::vector<float> backdrop = hidden_colour(planes);
  double visible = 0;
  double lost = 0;
  for (size_t i = 0; i < alpha.size(); ++i) {
    float distance = 0;
    for (int channel = 0; channel + 1 < planes.channels; ++channel)
      distance = std::max(distance, std::abs(planes.plane(channel)[i] - backdrop[channel]));
    visible += alpha[i];
    lost += distance <= white / 64 ? alpha[i] : 0;
  }
  if (10 * lost > visible) std::ranges::fill(backdrop, 2 * std::ranges::max(backdrop) < white ? white : 0);
  return backdrop;
}

}  // namespace

void look_up_palette(RawImage& raster) {
  if (raster.palette.empty()) return;
  const FloatImage indices = std::move(raster.planes);
  raster.has_alpha = !raster.palette_alpha.empty();
  raster.planes = FloatImage(raster.has_alpha ? 4 : 3, indices.height, indices.width);
  for (int channel = 0; channel < raster.planes.channels; ++channel) {
    std::ranges::transform(indices.plane(0), raster.planes.plane(channel).begin(), [&](float value) {
      const auto index = static_cast<size_t>(value);
      if (channel < 3) return static_cast<float>((raster.palette[index] >> (16 - (8 * channel))) & 255);
      return index < raster.palette_alpha.size() ? static_cast<float>(raster.palette_alpha[index]) : 255.0F;
    });
  }
  raster.palette.clear();
  raster.palette_alpha.clear();
}

Alpha alpha_use(const RawImage& raster) {
  const FloatImage& planes = raster.planes;
  const std::span<const float> alpha = planes.plane(planes.channels - 1);
  if (!raster.has_alpha || is_constant(alpha)) return Alpha::None;
  bool is_one_colour = true;
  for (int channel = 0; channel + 1 < planes.channels; ++channel)
    is_one_colour = is_one_colour && is_constant(planes.plane(channel));
  const float opaque = opaque_level(raster);
  const int64_t partial = std::ranges::count_if(alpha, [&](float value) { return value != 0 && value != opaque; });
  return !is_one_colour && 2 * partial > planes.area() ? Alpha::Band : Alpha::Transparency;
}

void remove_alpha(RawImage& raster, bool composites) {
  if (!raster.has_alpha) return;
  FloatImage& planes = raster.planes;
  if (const float opaque = composites ? opaque_level(raster) : 0; opaque > 0) {
    const std::span<const float> alpha = planes.plane(planes.channels - 1);
    for (int channel = 0; const float backdrop : background_of(raster)) {
      for (size_t i = 0; float& value : planes.plane(channel++)) {
        const float share = alpha[i++] / opaque;
        const float mixed = (share * value) + ((1 - share) * backdrop);
        value = raster.depth == Depth::Floats ? mixed : std::round(mixed);
      }
    }
  }
  planes.values.resize(--planes.channels * planes.area());
  raster.has_alpha = false;
}

void merge_grey(FloatImage& planes) {
  if (planes.channels != 3 || !std::ranges::equal(planes.plane(0), planes.plane(1)) ||
      !std::ranges::equal(planes.plane(0), planes.plane(2)))
    return;
  planes.channels = 1;
  planes.values.resize(planes.area());
}

FloatImage with_channels(FloatImage image, int channels) {
  if (image.channels == channels) return image;
  FloatImage result(channels, image.height, image.width);
  if (image.channels == 1) {
    for (int channel = 0; channel < channels; ++channel) std::ranges::copy(image.values, result.plane(channel).begin());
    return result;
  }
  for (int64_t i = 0; i < image.area(); ++i) {
    result.values[i] = (0.299F * image.plane(0)[i]) + (0.587F * image.plane(1)[i]) + (0.114F * image.plane(2)[i]);
  }
  return result;
}

}  // namespace candor::media
