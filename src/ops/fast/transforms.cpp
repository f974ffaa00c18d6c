#include "ops/fast/transforms.h"

#include <cmath>
#include <vector>

#include "ops/fast/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/fast/transforms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace candor::ops::fast::HWY_NAMESPACE {
namespace {

using namespace ops::HWY_NAMESPACE::simd;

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

// The two ends of a transform. Each addresses the first channel of value `i`.
struct InPoints {
  template <class Lanes>
  HWY_INLINE Floats load(Lanes /*lanes*/, int i, int64_t channel) const {
    return Whole::load(points.first + (i * points.stride) + channel);
  }
  template <class Lanes>
  HWY_INLINE void store(Lanes /*lanes*/, Floats value, int i, int64_t channel) const {
    Whole::store(value, points.first + (i * points.stride) + channel);
  }
  Points points;
};

template <class T>
struct InSquare {
  template <class Lanes>
  HWY_INLINE Floats load(Lanes lanes, int i, int64_t channel) const {
    return lanes.load(static_cast<const T*>(pixels[i]) + channel);
  }
  template <class Lanes>
  HWY_INLINE void store(Lanes lanes, Floats value, int i, int64_t channel) const {
    lanes.store(value, static_cast<T*>(pixels[i]) + channel);
  }
  void* const* pixels;
};

// Applies a 1-D transform to the columns, then the rows.
template <class Transform, class From, class To>
HWY_NOINLINE HWY_FLATTEN void transform(const From from, int64_t count, const To to) {
  constexpr int kIn = Transform::kIn;
  constexpr int kOut = Transform::kOut;
  for_each_vector(count, [&](auto lanes, int64_t channel) HWY_ATTR {
    Floats half[kOut * kIn];
    for (int x = 0; x < kIn; ++x) {
      Transform::line([&](int y) HWY_ATTR { return from.load(lanes, (y * kIn) + x, channel); },
                      [&](int y, Floats value) HWY_ATTR { half[(y * kIn) + x] = value; });
    }
    for (int y = 0; y < kOut; ++y) {
      Transform::line([&](int x) HWY_ATTR { return half[(y * kIn) + x]; },
                      [&](int x, Floats value) HWY_ATTR { to.store(lanes, value, (y * kOut) + x, channel); });
    }
  });
}

template <class Use>
void with_pixels(const Square& square, const Use& use) {
  with_element(square.is_bf16, [&]<class T>(T) HWY_ATTR { use(InSquare<T>{square.pixels.data()}); });
}

template <template <int> class Transform, class From, class To>
void transform_by_side(int64_t side, const From from, int64_t count, const To to) {
  if (side == 2) transform<Transform<2>>(from, count, to);
  if (side == 3) transform<Transform<3>>(from, count, to);
  if (side == 4) transform<Transform<4>>(from, count, to);
  if (side == 5) transform<Transform<5>>(from, count, to);
}

void spread_square(const Square& square, int64_t count, Points points) {
  with_pixels(square, [&](auto pixels) { transform<Spread>(pixels, count, InPoints{points}); });
}

void evaluate_square(int64_t side, const Square& square, int64_t count, Points points) {
  with_pixels(square, [&](auto pixels) { transform_by_side<Evaluate>(side, pixels, count, InPoints{points}); });
}

void moments_of_square(int64_t side, Points points, int64_t count, const Square& square) {
  with_pixels(square, [&](auto pixels) { transform_by_side<Moments>(side, InPoints{points}, count, pixels); });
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

// The weights are found by transforming a square whose channel i is 1 at pixel i alone.
const Gains& gains_of(int64_t side) {
  static const auto by_side = [] {
    constexpr int64_t kPitch = rounded_up(kPoints, kLineFloats);
    std::vector<float> identity(kPoints * kPitch);
    std::vector<float> weights(kPoints * kPitch);
    Square square;
    for (int64_t i = 0; i < kPoints; ++i) {
      square.pixels[i] = &identity[i * kPitch];
      identity[(i * kPitch) + i] = 1;
    }
    std::array<Gains, kSide + 1> all;
    for (int64_t size = 2; size <= kSide; ++size) {
      const Points points{weights.data(), kPitch};
      size == kSide ? spread(square, kPoints, points) : evaluate(size, square, kPoints, points);
      for (int64_t point = 0; point < kPoints; ++point) {
        double energy = 0;
        for (int64_t i = 0; i < kPoints; ++i) energy += std::pow(weights[(point * kPitch) + i], 2);
        all[size].values[point] = static_cast<float>(std::sqrt(energy));
        all[size].inverses[point] = 1 / all[size].values[point];
      }
    }
    return all;
  }();
  return by_side.at(side);
}

}  // namespace candor::ops::fast
#endif
