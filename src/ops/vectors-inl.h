// What candor's SIMD kernels share: the vector types, and loads and stores of fp32 or bf16. Include it after
// hwy/highway.h. Highway reads it once for each instruction set.
#if defined(CANDOR_OPS_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef CANDOR_OPS_VECTORS_INL_H
#undef CANDOR_OPS_VECTORS_INL_H
#else
#define CANDOR_OPS_VECTORS_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace candor::ops::HWY_NAMESPACE::simd {

namespace hn = hwy::HWY_NAMESPACE;

using Bf16 = hwy::bfloat16_t;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;
inline constexpr hn::Rebind<Bf16, decltype(kFloats)> kNarrow;
inline constexpr hn::Repartition<uint16_t, decltype(kFloats)> kHalves;
using Floats = hn::Vec<decltype(kFloats)>;
using Words = hn::Vec<decltype(kWords)>;

inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Floats all(float value) { return hn::Set(kFloats, value); }

// A whole vector of channels.
struct Whole {
  static HWY_INLINE Floats load(const float* values) { return hn::LoadU(kFloats, values); }
  static HWY_INLINE Floats load(const Bf16* values) { return hn::PromoteTo(kFloats, hn::LoadU(kNarrow, values)); }
  static HWY_INLINE void store(Floats value, float* place) { hn::StoreU(value, kFloats, place); }
  static HWY_INLINE void store(Floats value, Bf16* place) { hn::StoreU(hn::DemoteTo(kNarrow, value), kNarrow, place); }
  static constexpr size_t count = kLanes;
};

// The first `count` lanes of a vector. It loads zeros for the others, and touches no memory beyond.
struct Partial {
  HWY_INLINE Floats load(const float* values) const { return hn::LoadN(kFloats, values, count); }
  HWY_INLINE Floats load(const Bf16* values) const { return hn::PromoteTo(kFloats, hn::LoadN(kNarrow, values, count)); }
  HWY_INLINE void store(Floats value, float* place) const { hn::StoreN(value, kFloats, place, count); }
  HWY_INLINE void store(Floats value, Bf16* place) const {
    hn::StoreN(hn::DemoteTo(kNarrow, value), kNarrow, place, count);
  }
  size_t count;
};

// Calls `visit(lanes, channel)` for each vector of `count` channels. `lanes` is Whole, or Partial for the rest.
template <class Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  int64_t channel = 0;
  for (; channel + kLanes <= count; channel += kLanes) visit(Whole(), channel);
  if (channel < count) visit(Partial{static_cast<size_t>(count - channel)}, channel);
}

// Calls `use` with a value of a feature map's element type.
template <class Use>
HWY_INLINE void with_element(bool is_bf16, const Use& use) {
  is_bf16 ? use(Bf16()) : use(0.0F);
}

}  // namespace candor::ops::HWY_NAMESPACE::simd
HWY_AFTER_NAMESPACE();

#endif
