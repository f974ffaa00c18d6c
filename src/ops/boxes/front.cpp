#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>

#include "ops/boxes/passes.h"
#include "ops/boxes/reference.h"
#include "ops/cuda/stream.h"
#include "ops/kernels.h"
#include "ops/random.h"
#include "ops/rows.h"

namespace candor::ops {
namespace {

using boxes::Box;
using boxes::Region;
using torch::autograd::AutogradContext;

// Returns the kernels for the tensor's device, or null if only the reference can run there.
const boxes::Passes* passes_for(const Tensor& tensor) {
  return tensor.is_cpu() ? &boxes::vector_passes() : tensor.is_cuda() ? boxes::cuda_passes() : nullptr;
}

// Reports a failed launch as a c10::Error, so that verification falls back to another route.
template <class Pass, class... Arguments>
void launch(Pass boxes::Passes::* pass, const Tensor& tensor, const Arguments&... arguments) {
  const c10::DeviceGuard on_its_device(tensor.device());
  void* stream = tensor.is_cpu() ? nullptr : current_cuda_stream();
  try {
    (passes_for(tensor)->*pass)(stream, arguments...);
  } catch (const std::runtime_error& error) {
    TORCH_CHECK(false, error.what());
  }
}

template <class Row>
const Row* rows_of(const Tensor& tensor) {
  return static_cast<const Row*>(tensor.const_data_ptr());
}

int count_of(const Tensor& tensor, int64_t axis = 0) { return static_cast<int>(tensor.size(axis)); }

RegionPooling pooling_from(const Shape& settings) {
  return {settings[0], std::bit_cast<double>(settings[1]), settings[2] != 0};
}

boxes::PoolingShape shape_from(at::IntArrayRef maps, const Tensor& regions, const RegionPooling& pooling) {
  const auto length = [](int64_t value) { return static_cast<int>(value); };
  return {length(maps[0]),
          length(maps[2]),
          length(maps[3]),
          length(pooling.bins),
          length(maps[1] / (pooling.bins * pooling.bins)),
          count_of(regions),
          pooling.scale,
          pooling.votes};
}

struct RegionPool : torch::autograd::Function<RegionPool> {
  static Tensor forward(AutogradContext* context, const Tensor& maps, const Tensor& regions, const Shape& settings) {
    context->save_for_backward({regions});
    context->saved_data["maps"] = maps.sizes().vec();
    context->saved_data["settings"] = settings;
    const boxes::PoolingShape shape = shape_from(maps.sizes(), regions, pooling_from(settings));
    Tensor pooled = at::empty(shape.votes ? Shape{shape.regions, shape.depth}
                                          : Shape{shape.regions, int64_t{shape.bins} * shape.bins, shape.depth},
                              maps.options());
    launch(&boxes::Passes::pool, maps, shape, maps.const_data_ptr<float>(), rows_of<Region>(regions),
           pooled.data_ptr<float>());
    return pooled;
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const Tensor regions = context->get_saved_variables()[0];
    const Tensor gradient = gradients[0].contiguous();
    const Tensor to_maps =
        at::empty(context->saved_data["maps"].toIntVector(), gradient.options(), at::MemoryFormat::ChannelsLast);
    launch(&boxes::Passes::spread, gradient,
           shape_from(to_maps.sizes(), regions, pooling_from(context->saved_data["settings"].toIntVector())),
           gradient.const_data_ptr<float>(), rows_of<Region>(regions), to_maps.data_ptr<float>());
    return {to_maps, {}, {}};
  }
};

Tensor plain_region_pool(const Shape& settings, const Tensors& in) {
  return boxes::reference_pooling(in[0], in[1], pooling_from(settings));
}
Tensor plain_nms(const Shape& settings, const Tensors& in) {
  return boxes::reference_nms(in[0], std::bit_cast<double>(settings[0]), settings[1]);
}
Tensor plain_overlaps(const Shape& /*settings*/, const Tensors& in) { return boxes::reference_iou(in[0], in[1]); }

Tensor own_region_pool(const Shape& settings, const Tensors& in) {
  return passes_for(in[0]) == nullptr ? plain_region_pool(settings, in) : RegionPool::apply(in[0], in[1], settings);
}

Tensor own_nms(const Shape& settings, const Tensors& in) {
  if (passes_for(in[0]) == nullptr) return plain_nms(settings, in);
  Tensor alive = at::empty({in[0].size(0)}, in[0].options());
  launch(&boxes::Passes::suppress, in[0], rows_of<Box>(in[0]), count_of(in[0]),
         static_cast<float>(std::bit_cast<double>(settings[0])), static_cast<int>(settings[1]),
         alive.data_ptr<float>());
  return alive;
}

Tensor own_overlaps(const Shape& settings, const Tensors& in) {
  if (passes_for(in[0]) == nullptr) return plain_overlaps(settings, in);
  Tensor overlaps = at::empty({in[0].size(0), in[1].size(0)}, in[0].options());
  launch(&boxes::Passes::overlap, in[0], rows_of<Box>(in[0]), count_of(in[0]), rows_of<Box>(in[1]), count_of(in[1]),
         overlaps.data_ptr<float>());
  return overlaps;
}

Tensor plain_largest_cells(const Shape& settings, const Tensors& in) {
  return boxes::reference_largest_cells(in[0], in[1], settings[0], settings[1], std::bit_cast<double>(settings[2]));
}

Tensor own_largest_cells(const Shape& settings, const Tensors& in) {
  if (passes_for(in[0]) == nullptr) return plain_largest_cells(settings, in);
  Tensor cells = at::empty({in[1].size(0), settings[0], settings[1], in[0].size(1)}, in[0].options());
  const boxes::BinShape shape{
      count_of(in[0]), count_of(in[0], 2), count_of(in[0], 3), count_of(in[0], 1),
      count_of(cells), count_of(cells, 1), count_of(cells, 2), static_cast<float>(std::bit_cast<double>(settings[2]))};
  launch(&boxes::Passes::find_largest, in[0], shape, in[0].const_data_ptr<float>(), rows_of<Region>(in[1]),
         cells.data_ptr<float>());
  return cells;
}

// Draws boxes with integer coordinates, so that their areas are exact in fp32. Some extend beyond `side`.
Tensor random_boxes(int64_t count, double side, Rng rng) {
  const Tensor corners = random_uniform({count, 2}, -0.1 * side, 0.9 * side, rng.fork("corners")).floor();
  return at::cat({corners, corners + (random_uniform({count, 2}, 0, 1, rng.fork("sizes")).square() * side).floor()}, 1);
}

void draw_regions(Tensors& operands, Rng rng) {
  constexpr double kUsualStride = 16;
  const int64_t count = operands[1].size(0);
  const Tensor images = random_uniform({count, 1}, 0, static_cast<double>(operands[0].size(0)), rng).floor();
  const Tensor zoom = random_uniform({count, 1}, 0, 1, rng.fork("zoom")).lt(0.5) * (kUsualStride - 1) +
                      1;  // so that some boxes fit the feature map at either scale
  operands[1] = at::cat({images, random_boxes(count, static_cast<double>(operands[0].size(3)), rng) * zoom}, 1);
}

void draw_boxes(Tensors& operands, Rng rng) {
  for (Tensor& operand : operands) operand = random_boxes(operand.size(0), 500, rng.fork(rng.bits()));
}

const Kernel kRegionPool{.name = "position-sensitive pooling",
                         .operand_names = {"maps", "regions"},
                         .library = own_region_pool,
                         .plain = plain_region_pool,
                         .constrain = draw_regions};
const Kernel kLargestCells{.name = "region max pooling",
                           .operand_names = {"maps", "regions"},
                           .library = own_largest_cells,
                           .plain = plain_largest_cells,
                           .constrain = draw_regions};
const Kernel kNms{.name = "non-maximum suppression",
                  .operand_names = {"boxes"},
                  .library = own_nms,
                  .plain = plain_nms,
                  .constrain = draw_boxes};
const Kernel kOverlaps{.name = "box overlap",
                       .operand_names = {"boxes", "other boxes"},
                       .library = own_overlaps,
                       .plain = plain_overlaps,
                       .constrain = draw_boxes};

Tensor dense(const Tensor& boxes) { return boxes.detach().to(at::kFloat).contiguous(); }

}  // namespace

Tensor pool_regions(const Site& site, const Tensor& maps, const Tensor& regions, const RegionPooling& pooling) {
  return site.kernels.run(kRegionPool, {pooling.bins, std::bit_cast<int64_t>(pooling.scale), pooling.votes ? 1 : 0},
                          {channels_last(maps.to(at::kFloat)), dense(regions)}, site.layer);
}

Tensor max_pool_regions(const Site& site, const Tensor& maps, const Tensor& regions, std::array<int64_t, 2> bins,
                        double scale) {
  const Tensor values = channels_last(maps.to(at::kFloat));
  const Tensor cells = site.kernels
                           .run(kLargestCells, {bins[0], bins[1], std::bit_cast<int64_t>(scale)},
                                {values.detach(), dense(regions)}, site.layer)
                           .to(at::kLong);
  const Tensor images = regions.select(1, 0).to(at::kLong).view({-1, 1, 1, 1});
  const Tensor places =
      (((images * maps.size(2) * maps.size(3)) + cells) * maps.size(1)) + at::arange(maps.size(1), cells.options());
  const Tensor is_empty = cells.lt(0);
  const Tensor largest = rows_at(values.movedim(1, -1).flatten(), places.masked_fill(is_empty, 0));
  return largest.masked_fill(is_empty, 0).movedim(-1, 1);
}

Tensor nms(const Site& site, const Tensor& boxes, double threshold, int64_t most) {
  return site.kernels.run(kNms, {std::bit_cast<int64_t>(threshold), std::min(most, boxes.size(0))}, {dense(boxes)},
                          site.layer);
}

Tensor box_iou(const Site& site, const Tensor& a, const Tensor& b) {
  return site.kernels.run(kOverlaps, {}, {dense(a), dense(b)}, site.layer);
}

}  // namespace candor::ops
