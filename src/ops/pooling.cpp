#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/avg_pool3d.h>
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

bool has_library_kernel(const Tensor& map) { return map.dim() == 4 || map.dim() == 5; }

// A 3-D window is taken as two 2-D ones, space and then time. The result is the same, ties included, but
// max_pool3d's CUDA gradient adds in no fixed order, which would spoil an exact resume.
Tensor library_max(const Shape& settings, const Tensors& in) {
  if (!has_library_kernel(in[0])) return plain_max(settings, in);
  const auto [size, stride, padding, no_dilation] = window_of(settings);
  if (size.size() == 2) return at::max_pool2d(in[0], size, stride, padding);
  const int64_t batch = in[0].size(0);
  const int64_t channels = in[0].size(1);
  const Tensor frames = in[0].movedim(1, -1).flatten(0, 1).movedim(-1, 1);
  const Tensor spatial = at::max_pool2d(frames, {size[1], size[2]}, {stride[1], stride[2]}, {padding[1], padding[2]});
  const Tensor series = spatial.movedim(1, -1).reshape({batch, in[0].size(2), -1, channels}).movedim(-1, 1);
  const Tensor pooled = at::max_pool2d(series, {size[0], 1}, {stride[0], 1}, {padding[0], 0});
  return pooled.unflatten(3, spatial.sizes().slice(2));
}

Tensor library_mean(const Shape& settings, const Tensors& in) {
  if (!has_library_kernel(in[0])) return plain_mean(settings, in);
  const Window window = window_of(settings);
  if (in[0].dim() == 4) return at::avg_pool2d(in[0], window.size, window.stride);
  // libtorch has no bf16 avg_pool3d for the CPU.
  return channels_last(at::avg_pool3d(in[0].to(at::kFloat), window.size, window.stride).to(in[0].scalar_type()));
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

const Kernel kMaxPool = pooling("max pooling", library_max, plain_max);
const Kernel kMeanPool = pooling("mean pooling", library_mean, plain_mean);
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
