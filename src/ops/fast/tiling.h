#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ops/fast/panel.h"
#include "ops/fast/transforms.h"

// How a convolution is cut up for Winograd's method. Each frame is cut into square tiles, which are transformed.
// Time is not: its taps are summed directly, so those that see only padding cost nothing.
namespace candor::ops::fast {

struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  [[nodiscard]] int64_t size() const { return std::max<int64_t>(end - begin, 0); }
  [[nodiscard]] Span within(Span other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

// One sample of a map. A 2-D map has one frame.
struct Extent {
  int64_t frames = 1;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
};

// A convolution whose window is square, and has a stride of 1 within a frame.
struct Problem {
  int64_t batch = 0;
  Extent input;
  Extent output;
  int64_t side = 3;  // from 2 to 5
  int64_t dilation = 1;
  int64_t top_padding = 0;  // the output's size tells the padding at the other end
  int64_t left_padding = 0;
  int64_t time_taps = 1;
  int64_t time_stride = 1;
  int64_t time_padding = 0;

  [[nodiscard]] int64_t tile_side() const { return kSide + 1 - side; }
  // The input frame under the first tap.
  [[nodiscard]] int64_t first_frame(int64_t output_frame) const { return (output_frame * time_stride) - time_padding; }
  // The time taps that see the input.
  [[nodiscard]] Span live_taps(int64_t output_frame) const {
    return Span{0, time_taps}.within({-first_frame(output_frame), input.frames - first_frame(output_frame)});
  }
  // Those that do for any frame.
  [[nodiscard]] Span live_taps() const { return {live_taps(output.frames - 1).begin, live_taps(0).end}; }
};

// The corner of a tile's output.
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
  // A dilated convolution is a plain one on each of the interleaved grids, so a tile's pixels are as far apart.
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
