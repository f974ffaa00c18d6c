#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace candor::media {

// A picture as [channels, height, width].
struct Planes {
  Planes() = default;
  Planes(int channel_count, int rows, int columns)
      : channels(channel_count), height(rows), width(columns), values(channels * area()) {}

  [[nodiscard]] int64_t area() const { return int64_t{height} * width; }
  [[nodiscard]] std::span<float> plane(int channel) { return std::span(values).subspan(channel * area(), area()); }
  [[nodiscard]] std::span<const float> plane(int channel) const {
    return std::span(values).subspan(channel * area(), area());
  }
  [[nodiscard]] float* row(int channel, int y) { return values.data() + (channel * area()) + (int64_t{y} * width); }
  [[nodiscard]] const float* row(int channel, int y) const {
    return values.data() + (channel * area()) + (int64_t{y} * width);
  }

  // From a row whose channels are interleaved: `value_at` takes x * channels + channel.
  template <class ValueAt>
  void set_row(int y, const ValueAt& value_at) {
    for (int channel = 0; channel < channels; ++channel) {
      float* out = row(channel, y);
      for (int64_t x = 0; x < width; ++x) out[x] = static_cast<float>(value_at((x * channels) + channel));
    }
  }

  int channels = 0;
  int height = 0;
  int width = 0;
  std::vector<float> values;
};

enum class Filter : std::uint8_t {
  Linear,      // Pillow's BILINEAR, which widens when it shrinks
  Cubic,       // Pillow's BICUBIC, likewise
  Torch7Cubic  // Torch7's image.scale(..., 'bicubic'): the corners stay in place, and it does not widen
};

Planes resized(const Planes& source, int height, int width, Filter filter);

}  // namespace candor::media
