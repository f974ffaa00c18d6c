#include "report/thinning.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace candor::report {
namespace {

constexpr size_t kMostBuckets = 4096;

}  // namespace

void Trace::Bucket::append(const Bucket& next) {
  last_step = next.last_step;
  steps += next.steps;
  if (next.lowest.value < lowest.value) lowest = next.lowest;
  if (next.highest.value >= highest.value) highest = next.highest;
  sum += next.sum;
}

void Trace::add(Point point) {
  while (!buckets_.empty() && buckets_.back().last_step >= point.step) buckets_.pop_back();
  const Bucket own{point.step, point.step, 1, point, point, point.value};
  if (!buckets_.empty() && buckets_.back().steps < bucket_steps_) {
    buckets_.back().append(own);
    return;
  }
  if (buckets_.size() == kMostBuckets) {
    for (size_t i = 0; i < kMostBuckets / 2; ++i) {
      buckets_[2 * i].append(buckets_[(2 * i) + 1]);
      buckets_[i] = buckets_[2 * i];
    }
    buckets_.resize(kMostBuckets / 2);
    bucket_steps_ *= 2;
  }
  buckets_.push_back(own);
}

Series Trace::means() const {
  Series series;
  for (const Bucket& bucket : buckets_)
    series.push_back(
        {std::midpoint(bucket.first_step, bucket.last_step), static_cast<double>(bucket.sum / bucket.steps)});
  return series;
}

Series Trace::extremes() const {
  Series series;
  for (const Bucket& bucket : buckets_) {
    const auto [first, second] = std::ranges::minmax(bucket.lowest, bucket.highest, {}, &Point::step);
    series.push_back(first);
    if (second.step != first.step) series.push_back(second);
  }
  return series;
}

Series thinned(const Series& series, size_t most) {
  if (series.size() <= most) return series;
  const std::span<const Point> inner(series.begin() + 1, series.end() - 1);
  const size_t buckets = most / 2 - 1;
  Series kept{series.front()};
  for (size_t i = 0; i < buckets; ++i) {
    const size_t start = i * inner.size() / buckets;
    const auto bucket = inner.subspan(start, (i + 1) * inner.size() / buckets - start);
    const auto [lowest, highest] = std::ranges::minmax_element(bucket, {}, &Point::value);
    kept.push_back(*std::min(lowest, highest));
    kept.push_back(*std::max(lowest, highest));
  }
  kept.push_back(series.back());
  return kept;
}

Series smoothed(const Series& series, size_t reach, size_t most) {
  Series means;
  const size_t count = std::min(series.size(), most);
  for (size_t i = 0; i < count; ++i) {
    const size_t centre = i * (series.size() - 1) / std::max<size_t>(count - 1, 1);
    const size_t start = centre - std::min(centre, reach);
    const size_t end = std::min(centre + reach + 1, series.size());
    long double sum = 0;
    for (size_t j = start; j < end; ++j) sum += series[j].value;
    means.push_back({series[centre].step, static_cast<double>(sum / static_cast<long double>(end - start))});
  }
  return means;
}

}  // namespace candor::report
