#include "ops/boxes/reference.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

namespace candor::ops::boxes {
namespace {

Tensor are_finite(const Tensor& boxes) { return boxes.abs().lt(1e9).all(-1); }

// Returns each cell's weight in each bin along one axis, as [regions, bins, length].
Tensor shares_along(const Tensor& low, const Tensor& high, int64_t length, const RegionPooling& pooling) {
  const auto rounded = [](const Tensor& x) { return (x.abs() + 0.5).floor().copysign(x).view({-1, 1, 1}); };
  const Tensor start = rounded(low) * pooling.scale;
  const Tensor extent = (((rounded(high) + 1) * pooling.scale) - start).clamp_min(0.1);
  const Tensor bins = at::arange(pooling.bins, low.options()).view({-1, 1});
  const Tensor cells = at::arange(length, low.options());
  const Tensor divisor = at::zeros({1}, low.options()) + pooling.bins;  // division by a scalar uses its reciprocal
  const Tensor is_inside = cells.ge((start + (bins * extent / divisor)).floor())
                               .logical_and(cells.lt((start + ((bins + 1) * extent / divisor)).ceil()));
  return is_inside.to(at::kDouble) / is_inside.sum(2, true).clamp_min(1);
}

}  // namespace

Tensor reference_pooling(const Tensor& maps, const Tensor& regions, const RegionPooling& pooling) {
  const Tensor given = regions.detach().to(at::kDouble);
  const Tensor boxes = given.narrow(1, 1, 4);
  const Tensor is_of_image = given.narrow(1, 0, 1)
                                 .floor()
                                 .eq(at::arange(maps.size(0), given.options()))
                                 .logical_and(are_finite(boxes).unsqueeze(1));
  const Tensor rows =
      shares_along(boxes.select(1, 1), boxes.select(1, 3), maps.size(2), pooling).to(maps.scalar_type());
  const Tensor columns =
      shares_along(boxes.select(1, 0), boxes.select(1, 2), maps.size(3), pooling).to(maps.scalar_type());
  Tensors bins;
  for (const Tensor& channels : maps.chunk(pooling.bins * pooling.bins, 1)) {
    const int64_t bin = std::ssize(bins);
    const Tensor row_shares = is_of_image.unsqueeze(2) * rows.select(1, bin / pooling.bins).unsqueeze(1);
    const Tensor by_column = row_shares.flatten(1).mm(channels.movedim(1, -1).flatten(0, 1).flatten(1));
    bins.push_back(
        (by_column.unflatten(1, {maps.size(3), channels.size(1)}) * columns.select(1, bin % pooling.bins).unsqueeze(2))
            .sum(1));
  }
  return pooling.votes ? at::stack(bins, 1).mean(1) : at::stack(bins, 1);
}

Tensor reference_iou(const Tensor& a, const Tensor& b) {
  const auto area = [](const Tensor& low, const Tensor& high) { return (high - low + 1).clamp_min(0).prod(-1); };
  const Tensor first = a.unsqueeze(1);
  const auto low = [](const Tensor& boxes) { return boxes.narrow(-1, 0, 2); };
  const auto high = [](const Tensor& boxes) { return boxes.narrow(-1, 2, 2); };
  const Tensor common = area(low(first).maximum(low(b)), high(first).minimum(high(b)));
  const Tensor counts = common.gt(0).logical_and(are_finite(first)).logical_and(are_finite(b));
  return at::where(counts, common / (area(low(first), high(first)) + area(low(b), high(b)) - common), 0);
}

// Each IoU is rounded to fp32 before the comparison, as in the other implementations.
Tensor reference_nms(const Tensor& boxes, double threshold, int64_t most) {
  const Tensor all = boxes.cpu();
  const Tensor is_open = are_finite(all);
  const Tensor kept = at::zeros({all.size(0)}, all.options());
  for (int64_t i = 0; i < all.size(0) && most > 0; ++i) {
    if (!is_open.const_data_ptr<bool>()[i]) continue;
    kept[i].fill_(1);
    --most;
    is_open.logical_and_(reference_iou(all.narrow(0, i, 1), all)[0].to(at::kFloat).le(static_cast<float>(threshold)));
  }
  return kept.to(boxes.device());
}

Tensor reference_largest_cells(const Tensor& maps, const Tensor& regions, int64_t rows, int64_t columns, double scale) {
  const Tensor values = maps.cpu();
  const Tensor corners = regions.to(at::kCPU, at::kFloat).contiguous();
  const Tensor numbers = at::arange(maps.size(2) * maps.size(3), values.options()).view({1, maps.size(2), -1});
  const std::array bins = {rows, columns};
  const Tensor cells = at::zeros({regions.size(0) * rows * columns, maps.size(1)}, values.options()) - 1;
  for (int64_t index = 0; index < cells.size(0); ++index) {
    const float* region = corners[index / (rows * columns)].const_data_ptr<float>();
    if (std::isnan(region[0]) || region[0] < 0 || region[0] >= static_cast<float>(maps.size(0))) continue;
    const std::array bin = {index / columns % rows, index % columns};
    Tensor part = values[static_cast<int64_t>(region[0])];
    Tensor places = numbers;
    for (const int axis : {0, 1}) {
      const int64_t start = std::lround(region[2 - axis] * static_cast<float>(scale));
      const int64_t length =
          std::max<int64_t>(std::lround(region[4 - axis] * static_cast<float>(scale)) - start + 1, 1);
      const int64_t end = start + ((((bin.at(axis) + 1) * length) + bins.at(axis) - 1) / bins.at(axis));
      for (Tensor* map : {&part, &places}) {
        *map = map->slice(axis + 1, std::max<int64_t>(start + (bin.at(axis) * length / bins.at(axis)), 0),
                          std::max<int64_t>(end, 0));
      }
    }
    if (part.numel() > 0) cells[index].copy_(places.flatten().index_select(0, part.flatten(1).argmax(1)));
  }
  return cells.view({regions.size(0), rows, columns, maps.size(1)}).to(maps.device());
}

}  // namespace candor::ops::boxes
