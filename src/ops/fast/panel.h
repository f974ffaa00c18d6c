#pragma once

#include <cstdint>

// The matrix product inside the convolutions. Its operands are small and already in the cache, so they are read in
// place, through strides, with no packing.
namespace candor::ops::fast {

// Returns the number of columns that one product covers, which is two SIMD vectors.
int64_t panel_width();

// Computes sums[row][column], the sum over runs and steps of left[row][run][step] * right[run][step][column]. Strides
// are counted in floats, and columns are contiguous.
struct PanelProduct {
  const float* left = nullptr;
  int64_t left_row = 0;
  int64_t left_run = 0;
  int64_t left_step = 1;
  const float* right = nullptr;
  int64_t right_run = 0;
  int64_t right_step = 0;
  float* sums = nullptr;
  int64_t sums_row = 0;
  int64_t rows = 0;
  int64_t runs = 1;
  int64_t steps = 0;
  bool adds = false;             // whether to accumulate into `sums`
  const float* ahead = nullptr;  // memory to prefetch for a later product
  int64_t ahead_floats = 0;
};

void multiply_panel(const PanelProduct& product);

// Rows are processed in groups of this size, so multiples of it are the fastest.
constexpr int kPanelRows = 6;
constexpr int64_t kLineFloats = 16;

constexpr int64_t parts_in(int64_t total, int64_t size) { return (total + size - 1) / size; }
constexpr int64_t rounded_up(int64_t total, int64_t size) { return parts_in(total, size) * size; }

// Rounds a stride up to an odd number of cache lines, so that strided accesses spread over all cache sets.
constexpr int64_t odd_lines(int64_t floats) { return (parts_in(floats, kLineFloats) | 1) * kLineFloats; }

}  // namespace candor::ops::fast
