#include "media/levels.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

namespace candor::media {
namespace {

// A value is an outlier if its distance from the other values exceeds this many times their range.
constexpr double kFarSpans = 4;

std::optional<float> undeclared_no_data(const std::vector<float>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  const float suspect = most >= 1e30F ? most : least;
  if (suspect > -9999 && suspect != -999 && suspect < 1e30F) return std::nullopt;
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const float value : values) {
    if (value == suspect) continue;
    low = std::min<double>(low, value);
    high = std::max<double>(high, value);
  }
  const bool is_apart = low > high || std::max(low - suspect, suspect - high) > kFarSpans * (high - low);
  return is_apart ? std::optional(suspect) : std::nullopt;
}

float value_at_rank(std::vector<float>& values, int64_t rank) {
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

}  // namespace

Levels levels_of(const FloatImage& image, std::optional<float> declared) {
  constexpr int64_t kCutOneIn = 200;
  std::vector<float> values = image.values;
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  if (values.empty()) return {};
  Levels levels{.no_data = declared ? declared : undeclared_no_data(values)};
  if (levels.no_data && std::erase(values, *levels.no_data) == 0) levels.no_data.reset();
  if (values.empty()) return levels;

  const auto [least, most] = std::ranges::minmax(values);
  const int64_t cut = std::ssize(values) / kCutOneIn;
  levels.least = least;
  levels.most = most;
  levels.low = value_at_rank(values, cut);
  levels.high = value_at_rank(values, std::ssize(values) - 1 - cut);
  if (levels.low == levels.high) std::tie(levels.low, levels.high) = std::pair(least, most);
  std::erase(values, 0.0F);
  for (float& value : values) value = std::abs(value);
  if (!values.empty()) levels.typical = value_at_rank(values, std::ssize(values) / 2);
  return levels;
}

Range range_around(float least, float most, Depth depth) {
  const float low = std::min(least, 0.0F);
  if (depth == Depth::Words && low == 0 && most < 0x1p31F) {
    return {0, static_cast<float>(std::bit_ceil(std::max(static_cast<uint64_t>(most), uint64_t{1}) + 1) - 1)};
  }
  const bool is_unit = depth == Depth::Floats && least >= -0.25F && most <= 1.25F && most > 0.05F;
  return is_unit || most <= low ? Range{0, 1} : Range{low, most};
}

Range without_outliers(const Levels& levels) {
  const double reach = kFarSpans * (static_cast<double>(levels.high) - std::min(levels.low, 0.0F));
  return {levels.least < levels.low - reach ? levels.low : levels.least,
          levels.most > levels.high + reach ? levels.high : levels.most};
}

}  // namespace candor::media
