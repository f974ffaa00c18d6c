#include "rules/finite.h"

#include <cmath>

namespace candor::rules {

std::optional<NonFinite> find_non_finite(const at::Tensor& tensor) {
  if (!tensor.is_floating_point() || tensor.numel() == 0) return std::nullopt;
  const at::Tensor values = tensor.detach();
  if (std::isfinite(values.sum().item<double>())) return std::nullopt;  // This is the usual case, and takes one pass.
  const at::Tensor is_bad = values.isfinite().logical_not().reshape({values.dim() == 0 ? 1 : values.size(0), -1});
  const at::Tensor rows = is_bad.any(1).nonzero().flatten().cpu().contiguous();
  if (rows.numel() == 0) return std::nullopt;
  const int64_t* first = rows.data_ptr<int64_t>();
  return NonFinite{.kind = values.isnan().any().item<bool>() ? "NaN" : "Inf", .rows = {first, first + rows.numel()}};
}

}  // namespace candor::rules
