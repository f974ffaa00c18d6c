#pragma once

#include <array>
#include <cstdint>

// Winograd's transforms for squares of 6x6 points, which serve a kernel of side R and a tile of side 7 - R alike:
//
//   tile            = moments(evaluate(kernel) * spread(input))
//   kernel gradient = moments(evaluate(tile's gradient) * spread(input))
//
// Each works on `count` channels at once, which lie side by side. It reads and writes whole vectors, so up to half a
// panel_width() beyond them.
namespace candor::ops::fast {

constexpr int64_t kSide = 6;
constexpr int64_t kPoints = kSide * kSide;

// Where the channels of each of a square's pixels are, row by row.
struct Square {
  std::array<void*, kPoints> pixels{};
  bool is_bf16 = false;  // or else fp32
};

struct Points {
  float* first = nullptr;
  int64_t stride = 0;
};

void spread(const Square& square, int64_t count, Points points);
// `side` is from 2 to 5.
void evaluate(int64_t side, const Square& square, int64_t count, Points points);
void moments(int64_t side, Points points, int64_t count, const Square& square);

}  // namespace candor::ops::fast
