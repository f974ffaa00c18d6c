#include "ops/pool_loops.h"

#include <ATen/Parallel.h>
#include <c10/util/accumulate.h>

#include <array>
#include <limits>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pool_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace candor::ops::HWY_NAMESPACE {
namespace {

using namespace simd;

constexpr hn::Rebind<uint8_t, decltype(kFloats)> kBytes;
constexpr int64_t kLeastPooledValues = 1 << 13;

// A pixel of the other map that a pixel is linked to by one tap of the window.
struct Link {
  int64_t offset = 0;  // in values
  uint32_t tap = 0;
};

// For each of three axes and each coordinate of the map that is written, its links along that axis.
struct Links {
  Links(const Window& window, const Tensor& input, const Tensor& output, bool is_backward) {
    by_axis[0].assign(1, std::vector<Link>(1));
    const Tensor& read = is_backward ? output : input;
    sample_values = read.size(1);
    uint32_t taps = 1;
    for (size_t axis = window.size.size(); axis-- > 0;) {
      const auto dimension = static_cast<int64_t>(axis) + 2;
      auto& all_links = by_axis[axis + 3 - window.size.size()];
      all_links.assign((is_backward ? input : output).size(dimension), {});
      for (int64_t position = 0; position < output.size(dimension); ++position) {
        for (uint32_t tap = 0; tap < window.size[axis]; ++tap) {
          const int64_t seen = (position * window.stride[axis]) + tap - window.padding[axis];
          if (seen < 0 || seen >= input.size(dimension)) continue;
          all_links[is_backward ? seen : position].push_back(
              {(is_backward ? position : seen) * sample_values, tap * taps});
        }
      }
      sample_values *= read.size(dimension);
      taps *= window.size[axis];
    }
  }

  std::array<std::vector<std::vector<Link>>, 3> by_axis;
  int64_t sample_values = 0;
};

// A pixel's links are the sums of one link to a row and one along it.
struct PixelLinks {
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for (const Link& row : rows) {
      for (const Link& column : columns) visit(row.offset + column.offset, row.tap + column.tap);
    }
  }

  std::span<const Link> rows;
  std::span<const Link> columns;
};

template <class Visit>
HWY_NOINLINE HWY_FLATTEN void visit_line(const std::vector<Link>& rows, const std::vector<std::vector<Link>>& columns,
                                         int64_t channels, int64_t place, const Visit visit) {
  for (const std::vector<Link>& column : columns) {
    const PixelLinks links{rows, column};
    for_each_vector(channels,
                    [&](auto lanes, int64_t channel) HWY_ATTR { visit(lanes, links, channel, place + channel); });
    place += channels;
  }
}

// Calls `visit(lanes, links, channel, place)` for each vector of `written`.
template <class Visit>
void for_each_place(const Links& links, const Tensor& written, const Visit& visit) {
  const auto& by_axis = links.by_axis;
  const int64_t height = std::ssize(by_axis[1]);
  const int64_t line_values = std::ssize(by_axis[2]) * written.size(1);
  at::parallel_for(
      0, written.numel() / line_values, kLeastPooledValues / line_values, [&](int64_t first, int64_t end) HWY_ATTR {
        std::vector<Link> to_rows;
        for (int64_t line = first; line < end; ++line) {
          const int64_t sample = line / height / std::ssize(by_axis[0]);
          to_rows.clear();
          PixelLinks{by_axis[0][line / height % std::ssize(by_axis[0])], by_axis[1][line % height]}.for_each(
              [&](int64_t offset, uint32_t tap)
                  HWY_ATTR { to_rows.push_back({(sample * links.sample_values) + offset, tap}); });
          visit_line(to_rows, by_axis[2], written.size(1), line * line_values, visit);
        }
      });
}

// The mean and its gradient are the same sum, over opposite links.
template <class T>
void share_evenly(const Window& window, const Links& links, const Tensor& read, const Tensor& written) {
  for_each_place(links, written,
                 [in = static_cast<const T*>(read.const_data_ptr()), out = static_cast<T*>(written.data_ptr()),
                  share = 1 / static_cast<float>(c10::multiply_integers(window.size))](
                     auto lanes, const PixelLinks& pixel, int64_t channel, int64_t place) HWY_ATTR {
                   Floats sum = all(0);
                   pixel.for_each([&](int64_t offset, uint32_t)
                                      HWY_ATTR { sum = hn::Add(sum, lanes.load(in + offset + channel)); });
                   lanes.store(hn::Mul(sum, all(share)), out + place);
                 });
}

// A tie goes to the first tap, and a NaN always wins.
template <class T>
struct Largest {
  template <class Lanes>
  HWY_INLINE void operator()(Lanes lanes, const PixelLinks& pixel, int64_t channel, int64_t place) const {
    Floats best = all(-std::numeric_limits<float>::infinity());
    Words winner = hn::Zero(kWords);
    auto has_nan = hn::MaskFalse(kFloats);
    pixel.for_each([&](int64_t offset, uint32_t tap) HWY_ATTR {
      const Floats value = lanes.load(in + offset + channel);
      winner = hn::IfThenElse(hn::RebindMask(kWords, hn::Gt(value, best)), hn::Set(kWords, tap), winner);
      best = hn::Max(best, value);
      has_nan = hn::Or(has_nan, hn::IsNaN(value));
    });
    lanes.store(hn::IfThenElse(has_nan, hn::NaN(kFloats), best), out + place);
    hn::StoreN(hn::TruncateTo(kBytes, winner), kBytes, winners + place, lanes.count);
  }

  const T* in;
  T* out;
  uint8_t* winners;
};

template <class T>
struct ToWinners {
  template <class Lanes>
  HWY_INLINE void operator()(Lanes lanes, const PixelLinks& pixel, int64_t channel, int64_t place) const {
    Floats sum = all(0);
    pixel.for_each([&](int64_t offset, uint32_t tap) HWY_ATTR {
      const Words winner = hn::PromoteTo(kWords, hn::LoadN(kBytes, winners + offset + channel, lanes.count));
      const auto has_won = hn::RebindMask(kFloats, hn::Eq(winner, hn::Set(kWords, tap)));
      sum = hn::MaskedAddOr(sum, has_won, sum, lanes.load(in + offset + channel));
    });
    lanes.store(sum, out + place);
  }

  const T* in;
  T* out;
  uint8_t* winners;
};

template <template <class> class OfMaximum>
void pool_by(const Window& window, const Links& links, const Tensor& read, const Tensor& written,
             const Tensor& winners) {
  with_element(read.scalar_type() == at::kBFloat16, [&]<class T>(T) HWY_ATTR {
    if (!winners.defined()) return share_evenly<T>(window, links, read, written);
    for_each_place(links, written,
                   OfMaximum<T>{static_cast<const T*>(read.const_data_ptr()), static_cast<T*>(written.data_ptr()),
                                winners.data_ptr<uint8_t>()});
  });
}

void pool(const Window& window, const Tensor& input, const Tensor& output, const Tensor& winners) {
  pool_by<Largest>(window, Links(window, input, output, false), input, output, winners);
}

void unpool(const Window& window, const Tensor& output_gradient, const Tensor& winners, const Tensor& gradient) {
  pool_by<ToWinners>(window, Links(window, gradient, output_gradient, true), output_gradient, gradient, winners);
}

}  // namespace
}  // namespace candor::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace candor::ops {

HWY_EXPORT(pool);
HWY_EXPORT(unpool);

void pool_windows(const Window& window, const Tensor& input, const Tensor& output, const Tensor& winners) {
  HWY_DYNAMIC_DISPATCH(pool)(window, input, output, winners);
}

void unpool_windows(const Window& window, const Tensor& output_gradient, const Tensor& winners,
                    const Tensor& gradient) {
  HWY_DYNAMIC_DISPATCH(unpool)(window, output_gradient, winners, gradient);
}

}  // namespace candor::ops
#endif
