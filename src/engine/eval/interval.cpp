#include "engine/eval/interval.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace candor {
namespace {

constexpr double kTail = 0.025;
constexpr double kNormalQuantile = 1.959963984540054;

// The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22), evaluated by Lentz's method.
double beta_cdf(double x, double a, double b) {
  constexpr double kTiny = 1e-300;
  if (x > (a + 1) / (a + b + 2)) return 1 - beta_cdf(1 - x, b, a);
  const auto nonzero = [](double value) { return std::abs(value) < kTiny ? kTiny : value; };
  double fraction = 1;
  double c = 1;
  double d = 0;
  for (int i = 1; i < 100'000; ++i) {
    const double m = std::floor(i / 2.0);
    const double term = x * (i % 2 == 0 ? m * (b - m) : -(a + m) * (a + b + m)) / ((a + i - 1) * (a + i));
    d = 1 / nonzero(1 + (term * d));
    c = nonzero(1 + (term / c));
    fraction *= c * d;
    if (std::abs((c * d) - 1) < 1e-12) break;
  }
  return std::exp((a * std::log(x)) + (b * std::log1p(-x)) + std::lgamma(a + b) - std::lgamma(a) - std::lgamma(b)) /
         (a * fraction);
}

double beta_quantile(double share, double a, double b) {
  double low = 0;
  double high = 1;
  for (int halving = 0; halving < 50; ++halving) {
    const double middle = (low + high) / 2;
    (beta_cdf(middle, a, b) < share ? low : high) = middle;
  }
  return (low + high) / 2;
}

double student_quantile(int64_t samples) {
  const auto freedom = static_cast<double>(samples - 1);
  return std::sqrt(freedom * ((1 / beta_quantile(2 * kTail, freedom / 2, 0.5)) - 1));
}

double effective_size(const Estimate& estimate, double share) {
  constexpr double kLargest = 1e8;
  const auto trials = static_cast<double>(estimate.trials);
  if (estimate.groups < 2 || share == 0 || share == 1)
    return static_cast<double>(std::max<int64_t>(estimate.groups, 1));
  // If all groups have the same score, the sample variance is 0, but the true variance need not be.
  if (estimate.variance < 1e-15) return std::max(trials, static_cast<double>(estimate.groups));
  const double size = share * (1 - share) / estimate.variance;
  const double quantile = student_quantile(estimate.groups);
  if (estimate.trials < 2) return std::min(size * std::pow(kNormalQuantile / quantile, 2), kLargest);
  return std::min(size * trials / (trials - 1) * std::pow(student_quantile(estimate.trials) / quantile, 2), trials);
}

}  // namespace

void GroupedMean::Moments::add(const Totals& totals) {
  sums += totals.sum * totals.sum;
  products += totals.sum * totals.weight;
  weights += totals.weight * totals.weight;
  ++count;
}

void GroupedMean::add(const std::string& group, double sum, double weight) {
  for (Totals* totals : {&groups_[group], &all_}) {
    totals->sum += sum;
    totals->weight += weight;
  }
  of_samples_.add({sum, weight});
  is_binary_ = is_binary_ && weight == 1 && (sum == 0 || sum == 1);
}

Estimate GroupedMean::estimate() const {
  Moments moments;
  for (const auto& [name, totals] : groups_) moments.add(totals);
  if (moments.count < 2) moments = of_samples_;
  const double mean = all_.sum / all_.weight;
  const auto count = static_cast<double>(moments.count);
  const double residuals =
      std::max(moments.sums - (2 * mean * moments.products) + (mean * mean * moments.weights), 0.0);
  return {mean, count < 2 ? 0 : residuals * count / (count - 1) / (all_.weight * all_.weight), moments.count,
          is_binary_ ? of_samples_.count : 0};
}

Estimate jackknife(double value, std::span<const double> without_each) {
  const auto count = static_cast<double>(without_each.size());
  const double mean = std::reduce(without_each.begin(), without_each.end()) / count;
  double squares = 0;
  for (const double each : without_each) squares += (each - mean) * (each - mean);
  return {value, count < 2 ? 0 : squares * (count - 1) / count, std::ssize(without_each)};
}

Interval share_interval(const Estimate& estimate) {
  if (!std::isfinite(estimate.value)) return {0, 1};
  const double share = std::clamp(estimate.value, 0.0, 1.0);
  const double size = effective_size(estimate, share);
  const double hits = size * share;
  return {share == 0 ? 0 : beta_quantile(kTail, hits, size - hits + 1),
          share == 1 ? 1 : beta_quantile(1 - kTail, hits + 1, size - hits)};
}

Interval mean_interval(const Estimate& estimate) {
  const double margin = student_quantile(estimate.groups) * std::sqrt(estimate.variance);
  return {estimate.value - margin, estimate.value + margin};
}

}  // namespace candor
