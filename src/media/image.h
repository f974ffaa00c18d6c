#pragma once

#include <cstdint>
#include <vector>

#include "media/frames.h"

namespace candor::media {

// An image whose header states more than this is rejected before anything is allocated.
constexpr int64_t kMostPixels = int64_t{8192} * 8192;
constexpr int64_t kMostImageBytes = kMostPixels * 8;

// An 8-bit HWC image that owns its pixels. view() returns a view of them.
class Image {
 public:
  // Leaves the pixels unspecified. Rows are padded, because FFmpeg writes whole SIMD vectors.
  void reshape(int width, int height, int channels) {
    constexpr int64_t kBlockPixels = 64;
    width_ = width;
    height_ = height;
    channels_ = channels;
    row_bytes_ = (width + kBlockPixels - 1) / kBlockPixels * kBlockPixels * channels;
    bytes_.resize(row_bytes_ * (height + 1));
  }

  uint8_t* row(int y) { return bytes_.data() + y * row_bytes_; }
  [[nodiscard]] ImageView view() const { return {bytes_.data(), width_, height_, channels_, row_bytes_}; }

 private:
  std::vector<uint8_t> bytes_;
  int width_ = 0;
  int height_ = 0;
  int channels_ = 0;
  int64_t row_bytes_ = 0;
};

}  // namespace candor::media
