#include "report/thinning.h"

#include <algorithm>
#include <span>

namespace candor::report {

Series thinned(const Series& series, size_t most) {
  if (series.size() <= most) return series;
  const std::span<const Point> inner(series.begin() + 1, series.end() - 1);
  const size_t stretches = most / 2 - 1;
  Series kept{series.front()};
  for (size_t i = 0; i < stretches; ++i) {
    const size_t start = i * inner.size() / stretches;
    const auto stretch = inner.subspan(start, (i + 1) * inner.size() / stretches - start);
    const auto [lowest, highest] = std::ranges::minmax_element(stretch, {}, &Point::value);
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
