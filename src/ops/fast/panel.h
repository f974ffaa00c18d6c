#pragma once

#include <cstdint>

// The matrix product inside the convolutions. Its factors are small and already in the cache, so they are read where
// they lie, by their strides.
namespace candor::ops::fast {

// The columns that one product covers: two of this processor's vectors.
int64_t panel_width();

// sums[row][column] = the sum over runs and steps of left[row][run][step] * right[run][step][column].
// Strides count floats, and neighbouring columns are neighbours in memory.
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
  bool adds = false;             // to what `sums` holds
  const float* ahead = nullptr;  // memory that a later product will read, to be fetched meanwhile
  int64_t ahead_floats = 0;
};

void multiply_panel(const PanelProduct& product);

// Rows are taken this many at a time, so multiples of it are the fastest.
constexpr int kPanelRows = 6;
constexpr int64_t kLineFloats = 16;

constexpr int64_t parts_in(int64_t total, int64_t size) { return (total + size - 1) / size; }
constexpr int64_t rounded_up(int64_t total, int64_t size) { return parts_in(total, size) * size; }

// A stride of an odd number of cache lines, which spreads what it steps over through all of the cache's sets.
constexpr int64_t odd_lines(int64_t floats) { return (parts_in(floats, kLineFloats) | 1) * kLineFloats; }

}  // namespace candor::ops::fast
