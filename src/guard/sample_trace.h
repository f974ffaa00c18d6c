#pragma once

#include <span>

#include "guard/tape.h"

// Traces an element of any tensor back through the tape, to the samples from which it was computed.
namespace candor::guard {

// A box of elements. Both corners are inclusive.
struct Region {
  c10::DimVector first, last;
};

// A region of tensor number `leaf` of a DataLoader's batch. If `batch` is 0 there is no DataLoader, and this is row
// `leaf` of a tensor with `rows` rows.
struct Trace {
  static constexpr int64_t kWholeSample = -1;  // As `leaf`, it means that the region indexes the batch's samples.
  static constexpr int64_t kRebuilt = -2;      // As `leaf`, it means a tensor made from Python values during the batch.

  int64_t batch = 0;
  int64_t leaf = 0;
  int64_t rows = 0;
  Region region;
};

// Each faulty element has a list of all that it was computed from.
using SampleTraces = std::vector<std::vector<Trace>>;

// `elements` are indices into the flattened operand. If there are none, the whole operand is traced.
SampleTraces trace_samples(const Operand& operand, std::span<const int64_t> elements = {});

// Returns an output of `record` as the next operator would see it.
Operand result_of(const Record& record, size_t output);

c10::DimVector coordinates(c10::IntArrayRef sizes, int64_t element);

}  // namespace candor::guard
