#include "rules/indices.h"

#include <algorithm>

namespace candor::rules {

Range label_range(int64_t classes, std::optional<int64_t> ignored) {
  return {.lowest = 0, .highest = static_cast<double>(classes - 1), .ignored = ignored};
}

Range index_range(int64_t size, bool counts_from_end) {
  return {.lowest = static_cast<double>(counts_from_end ? -size : 0), .highest = static_cast<double>(size - 1)};
}

std::optional<Outliers> find_outliers(const at::Tensor& values, const Range& range) {
  const at::Tensor flat = values.detach().cpu().to(at::kDouble).flatten();
  at::Tensor is_outside = flat.ge(range.lowest).logical_and(flat.le(range.highest)).logical_not();
  if (range.ignored) is_outside = is_outside.logical_and(flat.ne(*range.ignored));
  const auto count = is_outside.sum().item<int64_t>();
  if (count == 0) return std::nullopt;
  const at::Tensor distance = flat.sub(range.highest).maximum(flat.neg().add(range.lowest));
  const auto worst = distance.masked_fill(is_outside.logical_not(), -1).argmax().item<int64_t>();
  Outliers outliers{.worst = flat[worst].item<double>(), .count = count, .elements = spread_of(is_outside)};
  std::erase(outliers.elements, worst);
  outliers.elements.insert(outliers.elements.begin(), worst);
  return outliers;
}

at::Tensor made_safe(const at::Tensor& values, const Range& range) {
  if (values.is_floating_point()) return values.nan_to_num(1, 1, 0).clamp_(range.lowest, range.highest);
  // The bounds and the ignored label may not fit a narrower dtype.
  const at::Tensor wide = values.to(at::kLong);
  at::Tensor safe = wide.clamp(static_cast<int64_t>(range.lowest), static_cast<int64_t>(range.highest));
  if (range.ignored) safe = wide.where(wide.eq(*range.ignored), safe);
  return safe.to(values.scalar_type());
}

std::vector<int64_t> spread_of(const at::Tensor& mask, int64_t most) {
  const at::Tensor found = mask.flatten().nonzero().flatten().cpu().contiguous();
  const int64_t taken = std::min(most, found.numel());
  std::vector<int64_t> elements(taken);
  for (int64_t i = 0; i < taken; ++i) {
    elements[i] = found.const_data_ptr<int64_t>()[i * (found.numel() - 1) / std::max<int64_t>(taken - 1, 1)];
  }
  return elements;
}

}  // namespace candor::rules
