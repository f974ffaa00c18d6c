#pragma once

#include <span>
#include <vector>

#include "guard/tape.h"

// From an element of any tensor back to the data that it was computed from.
namespace candor::guard {

// A box of elements, with both corners inside.
struct Region {
  c10::DimVector first, last;
};

// Part of a DataLoader's tensor. With `batch` 0 there is no loader: it is row `leaf` of a tensor of `rows` rows.
struct Trace {
  static constexpr int64_t kWholeSample = -1;  // as `leaf`: the region counts the batch's samples
  static constexpr int64_t kRebuilt = -2;      // a tensor of `rows` rows, made from Python's values during the batch

  int64_t batch = 0;
  int64_t leaf = 0;
  int64_t rows = 0;
  Region region;
};

// For each element at fault, all that it leads back to.
using Blame = std::vector<std::vector<Trace>>;

// `elements` are positions in the flattened operand. With none, the whole of it is followed.
Blame blame(const Operand& operand, std::span<const int64_t> elements = {});

// An output of `record`, as the next operation would see it.
Operand result_of(const Record& record, size_t output);

c10::DimVector coordinates(c10::IntArrayRef sizes, int64_t element);

}  // namespace candor::guard
