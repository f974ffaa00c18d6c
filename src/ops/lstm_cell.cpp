#include "ops/lstm_cell.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/lstm_cell.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This header must come after highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace candor::ops::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;

HWY_INLINE Floats one() { return hn::Set(kFloats, 1.0F); }

// The input is clamped, so that the gates and the gradients that they scale never become slow subnormal numbers.
HWY_INLINE Floats sigmoid(Floats x) {
  const Floats bounded = hn::Clamp(hn::Neg(x), hn::Set(kFloats, -30.0F), hn::Set(kFloats, 30.0F));
  return hn::IfThenElse(hn::IsFinite(x), hn::Div(one(), hn::Add(one(), hn::Exp(kFloats, bounded))), x);
}

HWY_INLINE Floats tangent(Floats x) { return hn::MulSub(hn::Set(kFloats, 2.0F), sigmoid(hn::Add(x, x)), one()); }

HWY_INLINE Floats sigmoid_slope(Floats y) { return hn::NegMulAdd(y, y, y); }

HWY_INLINE Floats tangent_slope(Floats y) { return hn::NegMulAdd(y, y, one()); }

// One SIMD vector of cells, or the remainder at the end of a row.
struct CellSlice {
  int64_t first;
  int64_t width;

  HWY_INLINE Floats load(const float* row, int64_t run = 0) const {
    return hn::LoadN(kFloats, row + (run * width) + first, width - first);
  }
  HWY_INLINE void store(Floats values, float* row, int64_t run = 0) const {
    hn::StoreN(values, kFloats, row + (run * width) + first, width - first);
  }
};

void advance(int64_t width, float* gates, float* cell, float* output) {
  for (CellSlice at{0, width}; at.first < width; at.first += hn::Lanes(kFloats)) {
    const Floats admit = sigmoid(at.load(gates, 0));
    const Floats keep = sigmoid(at.load(gates, 1));
    const Floats candidate = tangent(at.load(gates, 2));
    const Floats emit = sigmoid(at.load(gates, 3));
    const Floats after = hn::MulAdd(keep, at.load(cell), hn::Mul(admit, candidate));
    at.store(admit, gates, 0);
    at.store(keep, gates, 1);
    at.store(candidate, gates, 2);
    at.store(emit, gates, 3);
    at.store(after, cell);
    at.store(hn::Mul(emit, tangent(after)), output);
  }
}

void reverse(int64_t width, const float* gates, const float* cell_before, const CellGradients& gradients) {
  for (CellSlice at{0, width}; at.first < width; at.first += hn::Lanes(kFloats)) {
    const Floats admit = at.load(gates, 0);
    const Floats keep = at.load(gates, 1);
    const Floats candidate = at.load(gates, 2);
    const Floats emit = at.load(gates, 3);
    const Floats before = at.load(cell_before);
    const Floats squashed = tangent(hn::MulAdd(keep, before, hn::Mul(admit, candidate)));
    const Floats to_output = at.load(gradients.output);
    const Floats to_cell = hn::MulAdd(hn::Mul(to_output, emit), tangent_slope(squashed), at.load(gradients.cell));
    at.store(hn::Mul(hn::Mul(to_cell, candidate), sigmoid_slope(admit)), gradients.gate_sums, 0);
    at.store(hn::Mul(hn::Mul(to_cell, before), sigmoid_slope(keep)), gradients.gate_sums, 1);
    at.store(hn::Mul(hn::Mul(to_cell, admit), tangent_slope(candidate)), gradients.gate_sums, 2);
    at.store(hn::Mul(hn::Mul(to_output, squashed), sigmoid_slope(emit)), gradients.gate_sums, 3);
    at.store(hn::Mul(to_cell, keep), gradients.cell);
  }
}

}  // namespace
}  // namespace candor::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops {

HWY_EXPORT(advance);
HWY_EXPORT(reverse);

void advance_cell(int64_t width, float* gates, float* cell, float* output) {
  HWY_DYNAMIC_DISPATCH(advance)(width, gates, cell, output);
}

void reverse_cell(int64_t width, const float* gates, const float* cell_before, const CellGradients& gradients) {
  HWY_DYNAMIC_DISPATCH(reverse)(width, gates, cell_before, gradients);
}

}  // namespace candor::ops
#endif
