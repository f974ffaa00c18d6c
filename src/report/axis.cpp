#include "report/axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace candor::report {
namespace {

constexpr long double kMostIntervals = 6;
constexpr long double kSlack = 1e-6;  // a tolerance in tick intervals, since 0.3 / 0.1 is not quite 3

long double round_spacing(long double span) {
  const long double least = span / kMostIntervals;
  const long double power = std::pow(10.0L, std::floor(std::log10(least)));
  for (const int multiple : {1, 2, 5}) {
    if (multiple * power >= least) return multiple * power;
  }
  return 10 * power;
}

std::string tick_text(long double value) {
  if (std::abs(value) >= 1e4 && std::abs(value) < 1e6) return fmt::format("{:g}k", value / 1e3);
  if (std::abs(value) >= 1e6 && std::abs(value) < 1e9) return fmt::format("{:g}M", value / 1e6);
  return fmt::format("{:g}", value);
}

}  // namespace

Axis::Axis(long double low, long double high, long double spacing, bool is_logarithmic)
    : low_(low), high_(high), is_logarithmic_(is_logarithmic) {
  const int64_t last = std::llround(std::floor(high / spacing + kSlack));
  for (int64_t index = std::llround(std::ceil(low / spacing - kSlack)); index <= last; ++index) {
    const long double place = index * spacing;
    ticks_.push_back({static_cast<double>((place - low) / (high - low)),
                      tick_text(is_logarithmic ? std::pow(10.0L, place) : place)});
  }
}

Axis Axis::of_steps(double first, double last) {
  const long double low = std::min(first, 0.0);
  const long double high = std::max(last, 1.0);
  return {low, high, std::max(round_spacing(high - low), 1.0L), false};
}

Axis Axis::linear(double low, double high) {
  const long double size = std::max(std::abs(low), std::abs(high));
  // A flat line is drawn in the middle, or at the bottom if its value is 0.
  const long double margin = high - low <= size * 1e-3L ? size / 10 : 0;
  const long double bottom = low - margin;
  const long double top = size == 0 ? 1 : high + margin;
  const long double spacing = round_spacing(top - bottom);
  return {std::floor(bottom / spacing + kSlack) * spacing, std::ceil(top / spacing - kSlack) * spacing, spacing, false};
}

Axis Axis::logarithmic(double low, double high) {
  const long double bottom = std::floor(std::log10(low));
  const long double top = std::max<long double>(std::ceil(std::log10(high)), bottom + 1);
  return {bottom, top, std::max(round_spacing(top - bottom), 1.0L), true};
}

double Axis::position(double value) const {
  return static_cast<double>(((is_logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_));
}

}  // namespace candor::report
