#pragma once

#include "ops/fast/sweep.h"

// The loops of a direct convolution that are no matrix products.
namespace candor::ops::fast {

// Some pixels of a channels-last feature map.
struct MapRows {
  static MapRows of(const Tensor& map, const int64_t* offsets, int64_t count) {
    return {static_cast<std::byte*>(map.data_ptr()), offsets, count, map.scalar_type() == at::kBFloat16};
  }

  std::byte* first = nullptr;
  const int64_t* offsets = nullptr;  // in bytes
  int64_t count = 0;
  bool is_bf16 = false;
};

// Adjacent values, `offset` bytes from a row's start.
struct Stretch {
  int64_t offset = 0;
  int64_t count = 0;
};

// Copies the stretches of each row into one line of `words`. In bf16 a line has two rows, one in each half of its
// words. It may write two vectors beyond a line's end.
void gather_words(const MapRows& rows, std::span<const Stretch> stretches, float* words, int64_t pitch);

constexpr int kDepthwiseRows = 8;

// A depthwise convolution and its weight gradient, which is added to `sums`. Both have the layout [tap][channel].
void depthwise_rows(const MapRows& source, std::span<const Run> taps, int64_t channels, const float* weights,
                    const MapRows& target);
void depthwise_sums(const MapRows& source, std::span<const Run> taps, int64_t channels, const MapRows& gradient,
                    float* sums);

}  // namespace candor::ops::fast
