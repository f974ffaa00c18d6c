#include "media/resample.h"

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <type_traits>
#include <vector>

// The vertical pass runs first, because it reads memory contiguously. It keeps 7 fractional bits, so only the last step
// rounds. Both passes process two taps per multiplication, in the 128-bit vectors that every processor has.
namespace candor::media {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kWeightBits = 14;
constexpr int kFractionBits = 7;
constexpr int kMostChannels = 4;

// One axis of the crop, in source pixels, and its output size.
struct Axis {
  int source_size = 0;
  double start = 0;
  double length = 0;
  int size = 0;

  bool operator==(const Axis&) const = default;
};

// Output i is the weighted sum of `taps` source pixels from first[i]. Those past the edge have weight 0.
struct Filter {
  Axis axis;
  int taps = 0;  // even
  std::vector<int> first;
  std::vector<int16_t> weights;  // [size, taps]

  [[nodiscard]] const int16_t* weights_of(int i) const { return &weights[static_cast<size_t>(i) * taps]; }
};

Filter triangle_filter(const Axis& axis) {
  const double step = axis.length / axis.size;
  const double radius = std::max(step, 1.0);
  const int most_taps = static_cast<int>(std::ceil(2 * radius));
  Filter filter{.axis = axis, .taps = most_taps + most_taps % 2};
  filter.weights.reserve(static_cast<size_t>(axis.size) * filter.taps);
  std::vector<double> running(filter.taps);
  for (int i = 0; i < axis.size; ++i) {
    const double centre = axis.start + (i + 0.5) * step;
    const int first = std::clamp(static_cast<int>(std::lround(centre - radius)), 0, axis.source_size - 1);
    double total = 0;
    for (int tap = 0; tap < filter.taps; ++tap) {
      if (first + tap < axis.source_size) total += std::max(0.0, 1 - std::abs(first + tap + 0.5 - centre) / radius);
      running[tap] = total;
    }
    // Rounding the running sum makes the weights add up to exactly 1.
    long before = 0;
    for (const double sum : running) {
      const long rounded = std::lround(sum / total * (1 << kWeightBits));
      filter.weights.push_back(static_cast<int16_t>(rounded - before));
      before = rounded;
    }
    filter.first.push_back(first);
  }
  return filter;
}

constexpr hn::Full128<int16_t> kShorts;
constexpr hn::Full128<int32_t> kInts;
constexpr hn::Full64<uint8_t> kEightBytes;
constexpr hn::Full32<uint8_t> kFourBytes;

hn::Vec128<int16_t> repeated_pair(const int16_t* weights) {
  int32_t pair = 0;
  std::memcpy(&pair, weights, sizeof pair);
  return hn::BitCast(kShorts, hn::Set(kInts, pair));
}

template <class Taps>
void blend_rows(Taps taps, const uint8_t* const* HWY_RESTRICT rows, const int16_t* HWY_RESTRICT weights, int count,
                int16_t* HWY_RESTRICT out) {
  constexpr int kShift = kWeightBits - kFractionBits;
  constexpr int kHalf = 1 << (kShift - 1);
  constexpr int kLanes = 8;
  if (count < kLanes) {
    for (int x = 0; x < count; ++x) {
      int sum = kHalf;
      for (int tap = 0; tap < taps; ++tap) sum += rows[tap][x] * weights[tap];
      out[x] = static_cast<int16_t>(sum >> kShift);
    }
    return;
  }
  for (int block = 0; block < count; block += kLanes) {
    const int x = std::min(block, count - kLanes);  // the last block overlaps, so as not to read past the row
    auto low = hn::Set(kInts, kHalf);
    auto high = low;
#pragma GCC unroll 4
    for (int tap = 0; tap < taps; tap += 2) {
      const auto a = hn::PromoteTo(kShorts, hn::LoadU(kEightBytes, rows[tap] + x));
      const auto b = hn::PromoteTo(kShorts, hn::LoadU(kEightBytes, rows[tap + 1] + x));
      const auto pair = repeated_pair(weights + tap);
      low = hn::Add(low, hn::WidenMulPairwiseAdd(kInts, hn::InterleaveLower(kShorts, a, b), pair));
      high = hn::Add(high, hn::WidenMulPairwiseAdd(kInts, hn::InterleaveUpper(kShorts, a, b), pair));
    }
    hn::StoreU(hn::OrderedDemote2To(kShorts, hn::ShiftRight<kShift>(low), hn::ShiftRight<kShift>(high)), kShorts,
               out + x);
  }
}

// Stores four channels for each pixel. The next pixel overwrites any extra ones.
template <class Taps>
void blend_columns(Taps taps, const int16_t* row, const Filter& filter, int channels, bool mirror, uint8_t* out) {
  constexpr int kShift = kWeightBits + kFractionBits;
  const int width = filter.axis.size;
  const int* first = filter.first.data();
  const int16_t* all_weights = filter.weights.data();
  for (int x = 0; x < width; ++x) {
    const int64_t column = mirror ? width - 1 - x : x;
    const int16_t* pixel = row + first[column] * channels;
    const int16_t* weights = all_weights + column * taps;
    auto sum = hn::Set(kInts, 1 << (kShift - 1));
#pragma GCC unroll 4
    for (int tap = 0; tap < taps; tap += 2, pixel += 2 * channels) {
      const auto both = hn::InterleaveLower(kShorts, hn::LoadU(kShorts, pixel), hn::LoadU(kShorts, pixel + channels));
      sum = hn::Add(sum, hn::WidenMulPairwiseAdd(kInts, both, repeated_pair(weights + tap)));
    }
    hn::StoreU(hn::DemoteTo(kFourBytes, hn::ShiftRight<kShift>(sum)), kFourBytes, out + x * channels);
  }
}

// Passes common tap counts as compile-time constants, so that the loops unroll.
template <class Pass>
void with_taps(int taps, const Pass& pass) {
  switch (taps) {
    case 2:
      return pass(std::integral_constant<int, 2>());
    case 4:
      return pass(std::integral_constant<int, 4>());
    case 6:
      return pass(std::integral_constant<int, 6>());
    default:
      return pass(taps);
  }
}

bool is_within_unit(double start, double length) {
  constexpr double kRounding = 1e-6;
  return start >= -kRounding && length > 0 && start + length <= 1 + kRounding;
}

// Scratch space for one thread. The filters are kept, because all frames of a clip use the same ones.
struct Workspace {
  Filter across;
  Filter down;
  std::vector<const uint8_t*> rows;
  std::vector<int16_t> blended;
  std::vector<uint8_t> line;
};

}  // namespace

void resample(const ImageView& picture, const Region& region, int width, int height, bool mirror, uint8_t* out) {
  const int channels = picture.channels;
  if (std::min({width, height, picture.width, picture.height, channels}) < 1 || channels > kMostChannels ||
      !is_within_unit(region.left, region.width) || !is_within_unit(region.top, region.height)) {
    throw std::invalid_argument("resample: a size is not positive, or the region leaves the picture");
  }
  thread_local Workspace work;
  const Axis across{picture.width, region.left * picture.width, region.width * picture.width, width};
  const Axis down{picture.height, region.top * picture.height, region.height * picture.height, height};
  if (work.across.axis != across) work.across = triangle_filter(across);
  if (work.down.axis != down) work.down = triangle_filter(down);

  const int begin = work.across.first.front() * channels;
  const int end = std::min(work.across.first.back() + work.across.taps, picture.width) * channels;
  const size_t line_bytes = static_cast<size_t>(width) * channels;
  work.rows.resize(work.down.taps);
  work.blended.resize(static_cast<size_t>(picture.width + work.across.taps) * channels + hn::Lanes(kShorts));
  work.line.resize(line_bytes + kMostChannels);
  for (int y = 0; y < height; ++y) {
    for (int tap = 0; tap < work.down.taps; ++tap) {
      const int source_y = std::min(work.down.first[y] + tap, picture.height - 1);
      work.rows[tap] = picture.pixels + source_y * picture.row_bytes + begin;
    }
    with_taps(work.down.taps, [&](auto taps) {
      blend_rows(taps, work.rows.data(), work.down.weights_of(y), end - begin, &work.blended[begin]);
    });
    with_taps(work.across.taps, [&](auto taps) {
      blend_columns(taps, work.blended.data(), work.across, channels, mirror, work.line.data());
    });
    std::memcpy(out + y * line_bytes, work.line.data(), line_bytes);
  }
}

}  // namespace candor::media
