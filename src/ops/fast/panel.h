#pragma once

#include <cstddef>
#include <cstdint>

// The matrix product inside the convolutions. It reads its left operand in place, through strides or tables of offsets,
// so that a feature map needs no im2col.
namespace candor::ops::fast {

// The operands are made of 32-bit words. A pair is two adjacent terms of a sum.
enum class Word : std::uint8_t { Float, Bf16Pair, Int16Pair };
constexpr int64_t kWordBytes = 4;

struct Processor {
  int64_t lanes = 0;        // the floats in a SIMD vector
  int64_t panel_width = 0;  // the most columns that one product covers
  bool multiplies_bf16 = false;
  bool gains_by_int16 = false;
};

Processor processor();

// Memory that a product prefetches for later work.
struct Ahead {
  const void* first = nullptr;
  int64_t bytes = 0;
};

// Computes sums[row][column], the sum over runs and steps of left[row][run][step] * right[run][step][column]. Columns
// are contiguous, and `right` is read in whole vectors.
struct PanelProduct {
  Word word = Word::Float;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t runs = 1;
  int64_t steps = 0;

  // These strides and offsets are in bytes. A table of offsets, which int16 can't have, replaces the stride.
  const void* left = nullptr;
  int64_t left_row = 0;
  int64_t left_run = 0;
  int64_t left_step = kWordBytes;
  const int64_t* row_offsets = nullptr;
  const int64_t* run_offsets = nullptr;
  const void* right = nullptr;
  int64_t right_run = 0;
  int64_t right_step = 0;
  void* sums = nullptr;
  int64_t sums_row = 0;
  const int64_t* sums_offsets = nullptr;

  bool stores_bf16 = false;
  bool adds = false;  // whether to accumulate into `sums`, which must then be fp32

  // Only for floats and bf16: a term for each column. It may be null.
  const float* bias = nullptr;
  // Only for int16: the sums are multiplied by these three, and stored in whole vectors of fp32.
  float scale = 1;
  const float* row_scales = nullptr;
  int64_t row_scale_stride = 1;
  const float* column_scales = nullptr;

  Ahead ahead;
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
