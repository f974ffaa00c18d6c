#include "ops/response_loops.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty_like.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/response_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// These headers must come after highway.h.
#include <hwy/contrib/math/math-inl.h>

#include "ops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace candor::ops::HWY_NAMESPACE {
namespace {

using namespace simd;

constexpr int64_t kPixelsOfPass = 16;

// The pixels of a pass lie in one line, with zeros between them, so that a window is a few shifted loads.
template <class T>
HWY_FLATTEN void normalise_pixels(const ResponseNorm& norm, int64_t channels, int64_t pixels, const T* in,
                                  const T* gradient, T* out) {
  const int64_t size = norm.size;
  const int64_t pitch = hwy::RoundUpTo(channels + size, kLanes);
  std::vector<float> memory(3 * (kPixelsOfPass + 1) * pitch);
  float* const squares = memory.data() + size;
  float* const shares = squares + ((kPixelsOfPass + 1) * pitch);
  float* const direct = shares + ((kPixelsOfPass + 1) * pitch);
  const Floats factor = all(static_cast<float>(norm.alpha / static_cast<double>(size)));
  const Floats k = all(static_cast<float>(norm.k));
  const Floats exponent = all(static_cast<float>(-norm.beta));
  const bool is_usual = norm.beta == ResponseNorm().beta;
  const auto window_sum = [&](const float* middle) HWY_ATTR {
    Floats sum = all(0);
    for (int64_t i = -(size / 2); i <= size / 2; ++i) sum = hn::Add(sum, Whole::load(middle + i));
    return sum;
  };
  for (int64_t first = 0; first < pixels; first += kPixelsOfPass) {
    const auto pass = [&](const auto& visit) HWY_ATTR {
      for (int64_t pixel = first; pixel < std::min(first + kPixelsOfPass, pixels); ++pixel) {
        for_each_vector(channels, [&](auto lanes, int64_t channel) HWY_ATTR {
          const int64_t at = (pixel * channels) + channel;
          visit(lanes, lanes.load(in + at), at, ((pixel - first) * pitch) + channel);
        });
      }
    };
    pass([&](auto lanes, Floats x, int64_t, int64_t place) HWY_ATTR { lanes.store(hn::Mul(x, x), squares + place); });
    pass([&](auto lanes, Floats x, int64_t at, int64_t place) HWY_ATTR {
      const Floats base = hn::MulAdd(window_sum(squares + place), factor, k);
      const Floats inverse = hn::Div(all(1), base);
      const Floats root = hn::Sqrt(inverse);
      const Floats power =
          is_usual ? hn::Mul(root, hn::Sqrt(root)) : hn::Exp(kFloats, hn::Mul(exponent, hn::Log(kFloats, base)));
      if (gradient == nullptr) return lanes.store(hn::Mul(x, power), out + at);
      const Floats passed = hn::Mul(lanes.load(gradient + at), power);
      lanes.store(passed, direct + place);
      lanes.store(hn::Mul(hn::Mul(passed, x), inverse), shares + place);
    });
    if (gradient == nullptr) continue;
    const Floats slope = hn::Mul(hn::Add(factor, factor), exponent);
    pass([&](auto lanes, Floats x, int64_t at, int64_t place) HWY_ATTR {
      lanes.store(hn::MulAdd(hn::Mul(x, slope), window_sum(shares + place), Whole::load(direct + place)), out + at);
    });
  }
}

void normalise(const ResponseNorm& norm, const Tensor& input, const Tensor& gradient, const Tensor& result) {
  const int64_t channels = input.size(1);
  with_element(input.scalar_type() == at::kBFloat16, [&]<class T>(T) HWY_ATTR {
    at::parallel_for(0, input.numel() / channels, 16 * kPixelsOfPass, [&](int64_t first, int64_t end) HWY_ATTR {
      const auto from = [&](const Tensor& map) HWY_ATTR {
        return map.defined() ? static_cast<T*>(map.data_ptr()) + (first * channels) : nullptr;
      };
      normalise_pixels<T>(norm, channels, end - first, from(input), from(gradient), from(result));
    });
  });
}

}  // namespace
}  // namespace candor::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops {

HWY_EXPORT(normalise);

Tensor normalise_responses(const ResponseNorm& norm, const Tensor& input, const Tensor& gradient) {
  Tensor result = at::empty_like(input);
  HWY_DYNAMIC_DISPATCH(normalise)(norm, input, gradient, result);
  return result;
}

}  // namespace candor::ops
#endif
