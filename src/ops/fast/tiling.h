#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ops/fast/panel.h"
#include "ops/fast/transforms.h"
#include "ops/fast/work.h"

// The tiling of a Winograd convolution. Each frame is cut into square tiles, which are transformed. The time axis is
// not transformed: its taps are summed directly, so taps that see only padding cost nothing.
namespace candor::ops::fast {

// The size of one sample of a feature map. A 2-D map has one frame.
struct Extent {
  int64_t frames = 1;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
};

// The shape of a convolution with a square kernel and a spatial stride of 1.
struct Problem {
  int64_t batch = 0;
  Extent input;
  Extent output;
  int64_t side = 3;  // the kernel size, from 2 to 5
  int64_t dilation = 1;
  int64_t top_padding = 0;  // the output size implies the bottom and right padding
  int64_t left_padding = 0;
  int64_t time_taps = 1;
  int64_t time_stride = 1;
  int64_t time_padding = 0;
  bool in_int16 = false;  // whether the products are in 16-bit integers, and not in fp32

  [[nodiscard]] Word word() const { return in_int16 ? Word::Int16Pair : Word::Float; }
  [[nodiscard]] int64_t words_in(int64_t terms) const { return in_int16 ? parts_in(terms, 2) : terms; }
  [[nodiscard]] int64_t tile_side() const { return kSide + 1 - side; }
  // Returns the input frame under the first time tap.
  [[nodiscard]] int64_t first_frame(int64_t output_frame) const { return (output_frame * time_stride) - time_padding; }
  // Returns the time taps that fall on the input, not on padding, at this output frame.
  [[nodiscard]] Span live_taps(int64_t output_frame) const {
    return Span{0, time_taps}.within({-first_frame(output_frame), input.frames - first_frame(output_frame)});
  }
  // Returns the time taps that fall on the input at any output frame.
  [[nodiscard]] Span live_taps() const { return {live_taps(output.frames - 1).begin, live_taps(0).end}; }
};

// The top left corner of a tile in the output.
struct Corner {
  int64_t sample = 0;
  int64_t y = 0;
  int64_t x = 0;
};

class Tiling {
 public:
  explicit Tiling(const Problem& problem)
      : rows_(starts(problem, problem.output.height)),
        columns_(starts(problem, problem.output.width)),
        count_(problem.batch * std::ssize(rows_) * std::ssize(columns_)) {}

  [[nodiscard]] int64_t count() const { return count_; }

  [[nodiscard]] Corner operator[](int64_t tile) const {
    const int64_t line = tile / std::ssize(columns_);
    return {line / std::ssize(rows_), rows_[line % std::ssize(rows_)], columns_[tile % std::ssize(columns_)]};
  }

 private:
  // A dilated convolution is an ordinary one on each interleaved grid, so a tile's pixels are `dilation` apart.
  static std::vector<int64_t> starts(const Problem& problem, int64_t length) {
    std::vector<int64_t> all;
    for (int64_t block = 0; block < length; block += problem.tile_side() * problem.dilation) {
      for (int64_t start = block; start < std::min(block + problem.dilation, length); ++start) all.push_back(start);
    }
    return all;
  }

  std::vector<int64_t> rows_;
  std::vector<int64_t> columns_;
  int64_t count_;
};

}  // namespace candor::ops::fast
