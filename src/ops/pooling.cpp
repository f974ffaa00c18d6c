#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/where.h>
#include <c10/util/accumulate.h>

#include <limits>

#include "ops/kernels.h"
#include "ops/ops.h"

namespace candor::ops {
namespace {

Window window_of(const Shape& settings) { return Window::unpack(settings, settings.size() / 3); }

Tensor plain_max(const Shape& settings, const Tensors& in) {
  const Window window = window_of(settings);
  Tensor best;
  window.for_each_tap(window.pad(in[0], -std::numeric_limits<double>::infinity()), [&](int64_t, const Tensor& seen) {
    best = best.defined() ? at::where(seen.gt(best).logical_or(seen.isnan()), seen, best) : seen.clone();
  });
  return best;
}

Tensor plain_mean(const Shape& settings, const Tensors& in) {
  const Window window = window_of(settings);
  Tensor sum;
  window.for_each_tap(in[0], [&](int64_t, const Tensor& seen) { sum = sum.defined() ? sum + seen : seen; });
  return sum / c10::multiply_integers(window.size);
}

// Runs 3-D pooling as two 2-D poolings, over space and then time. The result is the same, ties included. CUDA's 3-D
// backward kernels are not deterministic, which would break exact resume.
template <class Pool>
Tensor pool_by_planes(const Window& window, const Tensor& input, const Pool& pool) {
  const auto& [size, stride, padding, no_dilation] = window;
  if (size.size() == 2) return pool(input, size, stride, padding);
  const Tensor frames = input.movedim(1, -1).flatten(0, 1).movedim(-1, 1);
  const Tensor spatial = pool(frames, {size[1], size[2]}, {stride[1], stride[2]}, {padding[1], padding[2]});
  const Tensor series =
      spatial.movedim(1, -1).reshape({input.size(0), input.size(2), -1, input.size(1)}).movedim(-1, 1);
  return pool(series, {size[0], 1}, {stride[0], 1}, {padding[0], 0}).unflatten(3, spatial.sizes().slice(2));
}

template <bool kIsMax>
Tensor library_pool(const Shape& settings, const Tensors& in) {
  if (in[0].dim() != 4 && in[0].dim() != 5) return kIsMax ? plain_max(settings, in) : plain_mean(settings, in);
  const auto pool_2d = [](const Tensor& map, const Shape& size, const Shape& stride, const Shape& padding) {
    return kIsMax ? at::max_pool2d(map, size, stride, padding) : at::avg_pool2d(map, size, stride, padding);
  };
  return pool_by_planes(window_of(settings), in[0], pool_2d);
}

Tensor library_global_mean(const Shape& /*settings*/, const Tensors& in) { return in[0].flatten(2).mean(2); }

Tensor plain_global_mean(const Shape& /*settings*/, const Tensors& in) {
  Tensor sum = in[0];
  while (sum.dim() > 2) sum = sum.sum(-1);
  return sum * (static_cast<double>(sum.numel()) / static_cast<double>(in[0].numel()));
}

Kernel pooling(std::string_view name, Kernel::Compute library, Kernel::Compute plain) {
  return {
      .name = name, .operand_names = {"input"}, .library = library, .plain = plain, .channels_are_independent = true};
}

const Kernel kMaxPool = pooling("max pooling", library_pool<true>, plain_max);
const Kernel kMeanPool = pooling("mean pooling", library_pool<false>, plain_mean);
const Kernel kGlobalMean = pooling("global mean", library_global_mean, plain_global_mean);

Tensor pool(const Kernel& kernel, const Site& site, const Tensor& input, const Window& window) {
  window.require_fit(input.sizes(), site.layer);
  return site.kernels.run(kernel, window.packed(), {channels_last(input)}, site.layer);
}

}  // namespace

Tensor max_pool(const Site& site, const Tensor& input, const Window& window) {
  return pool(kMaxPool, site, input, window);
}

Tensor mean_pool(const Site& site, const Tensor& input, const Shape& size, const Shape& stride) {
  return pool(kMeanPool, site, input, {size, stride.empty() ? size : stride, Shape(size.size(), 0)});
}

Tensor global_mean(const Site& site, const Tensor& input) {
  return site.kernels.run(kGlobalMean, {}, {channels_last(input.to(at::kFloat))}, site.layer);
}

}  // namespace candor::ops
