#pragma once

#include <array>
#include <cstdint>

// Winograd's transforms on 6x6 points, for a kernel of size R and an output tile of size 7 - R:
//
//   tile            = moments(evaluate(kernel) * spread(input))
//   kernel gradient = moments(evaluate(tile's gradient) * spread(input))
//
// Each transforms `count` contiguous channels at once. It reads and writes the points in whole vectors, with zeros
// beyond `count`.
namespace candor::ops::fast {

constexpr int64_t kSide = 6;
constexpr int64_t kPoints = kSide * kSide;

// A square patch of a feature map, as a pointer to each pixel's channels in row-major order.
struct Square {
  std::array<void*, kPoints> pixels{};
  bool is_bf16 = false;  // otherwise fp32
};

struct Points {
  float* first = nullptr;
  int64_t stride = 0;
};

void spread(const Square& square, int64_t count, Points points);
// `side` is from 2 to 5.
void evaluate(int64_t side, const Square& square, int64_t count, Points points);
void moments(int64_t side, Points points, int64_t count, const Square& square);

// For each point, the norm of the weights with which it sums a square's pixels.
struct Gains {
  std::array<float, kPoints> values{};
  std::array<float, kPoints> inverses{};
};

// Returns the gains of spread() if `side` is kSide, and else those of evaluate().
const Gains& gains_of(int64_t side);

}  // namespace candor::ops::fast
