#include "ops/fast/transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/fast/transforms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace candor::ops::fast::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
using Floats = hn::Vec<decltype(kFloats)>;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// The interpolation points are 0, a, -a, b, -b and infinity. These are more accurate than the usual 1 and 2.
constexpr double kA = 0.625;
constexpr double kB = 1.5;

constexpr double power(double base, int exponent) { return exponent == 0 ? 1 : base * power(base, exponent - 1); }

HWY_INLINE Floats times(double factor, Floats x) { return hn::Mul(hn::Set(kFloats, static_cast<float>(factor)), x); }

HWY_INLINE Floats times_plus(double factor, Floats x, Floats y) {
  return hn::MulAdd(hn::Set(kFloats, static_cast<float>(factor)), x, y);
}

// Each struct below is a 1-D transform: `in(i)` reads a value, and `out(i, value)` writes one.

// The input transform. Its coefficients are those of the Lagrange polynomial of each point.
struct Spread {
  static constexpr int kIn = kSide;
  static constexpr int kOut = kSide;

  template <class In, class Out>
  static HWY_INLINE void line(const In& in, const Out& out) {
    constexpr double aa = kA * kA;
    constexpr double bb = kB * kB;
    const Floats d1 = in(1);
    const Floats d2 = in(2);
    const Floats d3 = in(3);
    const Floats d4 = in(4);
    out(0, times_plus(1 / (aa * bb), d4, times_plus(-(aa + bb) / (aa * bb), d2, in(0))));
    const auto pair = [&](int index, double point, double other_square) {
      const double scale = 1 / (2 * point * point * ((point * point) - other_square));
      const Floats even = times(scale, times_plus(-other_square, d2, d4));
      const Floats odd = times_plus(-other_square, d1, d3);
      out(index, times_plus(scale * point, odd, even));
      out(index + 1, times_plus(-scale * point, odd, even));
    };
    pair(1, kA, bb);
    pair(3, kB, aa);
    out(5, times_plus(aa * bb, d1, times_plus(-(aa + bb), d3, in(5))));
  }
};

// The kernel transform. It takes the values as a polynomial's coefficients, and evaluates that at each point.
template <int kCount>
struct Evaluate {
  static constexpr int kIn = kCount;
  static constexpr int kOut = kSide;

  template <class In, class Out>
  static HWY_INLINE void line(const In& in, const Out& out) {
    Floats g[5];
#pragma GCC unroll 5
    for (int i = 0; i < kCount; ++i) g[i] = in(i);
    out(0, g[0]);
    const auto pair = [&](int index, double point) {
      Floats even = g[0];
      Floats odd = g[1];
      if constexpr (kCount > 2) even = times_plus(power(point, 2), g[2], even);
      if constexpr (kCount > 3) odd = times_plus(power(point, 2), g[3], odd);
      if constexpr (kCount > 4) even = times_plus(power(point, 4), g[4], even);
      out(index, times_plus(point, odd, even));
      out(index + 1, times_plus(-point, odd, even));
    };
    pair(1, kA);
    pair(3, kB);
    out(5, g[kCount - 1]);
  }
};

// The output transform, which is the transpose of Evaluate.
template <int kCount>
struct Moments {
  static constexpr int kIn = kSide;
  static constexpr int kOut = kCount;

  template <class In, class Out>
  static HWY_INLINE void line(const In& in, const Out& out) {
    const Floats at_a[] = {hn::Add(in(1), in(2)), hn::Sub(in(1), in(2))};
    const Floats at_b[] = {hn::Add(in(3), in(4)), hn::Sub(in(3), in(4))};
    out(0, hn::Add(hn::Add(at_a[0], at_b[0]), in(0)));
    const auto moment = [&](int i, double a, double b) {
      const Floats from_b = i + 1 == kCount ? times_plus(b, at_b[i % 2], in(5)) : times(b, at_b[i % 2]);
      out(i, times_plus(a, at_a[i % 2], from_b));
    };
    moment(1, kA, kB);
    if constexpr (kCount > 2) moment(2, power(kA, 2), power(kB, 2));
    if constexpr (kCount > 3) moment(3, power(kA, 3), power(kB, 3));
    if constexpr (kCount > 4) moment(4, power(kA, 4), power(kB, 4));
  }
};

constexpr hn::Rebind<hwy::bfloat16_t, decltype(kFloats)> kHalves;

HWY_INLINE Floats load(const float* values) { return hn::LoadU(kFloats, values); }
HWY_INLINE Floats load(const hwy::bfloat16_t* values) { return hn::PromoteTo(kFloats, hn::LoadU(kHalves, values)); }
HWY_INLINE void store(Floats value, float* place) { hn::StoreU(value, kFloats, place); }
HWY_INLINE void store(Floats value, hwy::bfloat16_t* place) {
  hn::StoreU(hn::DemoteTo(kHalves, value), kHalves, place);
}

// Applies a 1-D transform to the columns, then the rows. `from(i)` and `to(i)` address each value's first channel.
template <class Transform, class From, class To>
HWY_NOINLINE void transform(const From from, int64_t count, const To to) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  for (int64_t channel = 0; channel < count; channel += kLanes) {
    Floats half[kOut * kIn];
    for (int x = 0; x < kIn; ++x) {
      Transform::line([&](int y) { return load(from((y * kIn) + x) + channel); },
                      [&](int y, Floats value) { half[(y * kIn) + x] = value; });
    }
    for (int y = 0; y < kOut; ++y) {
      Transform::line([&](int x) { return half[(y * kIn) + x]; },
                      [&](int x, Floats value) { store(value, to((y * kOut) + x) + channel); });
    }
  }
}

auto addresses(Points points) {
  return [points](int i) { return points.first + (i * points.stride); };
}

template <class T>
auto addresses(const Square& square) {
  return [all = square.pixels.data()](int i) { return static_cast<T*>(all[i]); };
}

template <class Use>
void with_addresses(const Square& square, const Use& use) {
  square.is_bf16 ? use(addresses<hwy::bfloat16_t>(square)) : use(addresses<float>(square));
}

template <template <int> class Transform, class From, class To>
void transform_by_side(int64_t side, const From from, int64_t count, const To to) {
  if (side == 2) transform<Transform<2>>(from, count, to);
  if (side == 3) transform<Transform<3>>(from, count, to);
  if (side == 4) transform<Transform<4>>(from, count, to);
  if (side == 5) transform<Transform<5>>(from, count, to);
}

void spread_square(const Square& square, int64_t count, Points points) {
  with_addresses(square, [&](auto pixels) { transform<Spread>(pixels, count, addresses(points)); });
}

void evaluate_square(int64_t side, const Square& square, int64_t count, Points points) {
  with_addresses(square, [&](auto pixels) { transform_by_side<Evaluate>(side, pixels, count, addresses(points)); });
}

void moments_of_square(int64_t side, Points points, int64_t count, const Square& square) {
  with_addresses(square, [&](auto pixels) { transform_by_side<Moments>(side, addresses(points), count, pixels); });
}

}  // namespace
}  // namespace candor::ops::fast::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops::fast {

HWY_EXPORT(spread_square);
HWY_EXPORT(evaluate_square);
HWY_EXPORT(moments_of_square);

void spread(const Square& square, int64_t count, Points points) {
  HWY_DYNAMIC_DISPATCH(spread_square)(square, count, points);
}

void evaluate(int64_t side, const Square& square, int64_t count, Points points) {
  HWY_DYNAMIC_DISPATCH(evaluate_square)(side, square, count, points);
}

void moments(int64_t side, Points points, int64_t count, const Square& square) {
  HWY_DYNAMIC_DISPATCH(moments_of_square)(side, points, count, square);
}

}  // namespace candor::ops::fast
#endif
