#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace candor::media {

// An image of floats, as [channels, height, width].
struct FloatImage {
  FloatImage() = default;
  FloatImage(int channel_count, int rows, int columns)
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

  // Sets row `y` from interleaved (HWC) data. `value_at` takes the index x * channels + channel.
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
  Linear,      // Pillow's BILINEAR, with antialiasing
  Cubic,       // Pillow's BICUBIC, with antialiasing
  Torch7Cubic  // Torch7's image.scale(..., 'bicubic'), with aligned corners and no antialiasing
};

FloatImage resized(const FloatImage& source, int height, int width, Filter filter);

}  // namespace candor::media
