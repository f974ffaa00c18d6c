#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/where.h>
#include <c10/util/accumulate.h>
#include <torch/csrc/autograd/custom_function.h>

#include <limits>

#include "ops/kernels.h"
#include "ops/ops.h"
#include "ops/pool_loops.h"

namespace candor::ops {
namespace {

// The settings are the window's, and then the overhang.
Window window_of(const Shape& settings) { return Window::unpack(settings, settings.size() / 4); }

Shape end_padding_of(const Shape& settings) {
  Shape padding = window_of(settings).padding;
  for (size_t axis = 0; axis < padding.size(); ++axis) padding[axis] += settings[(3 * padding.size()) + axis];
  return padding;
}

Tensor padded_for_pooling(const Shape& settings, const Tensor& input, bool is_max) {
  return pad_ends(input, window_of(settings).padding, end_padding_of(settings),
                  is_max ? -std::numeric_limits<double>::infinity() : 0);
}

Tensor plain_max(const Shape& settings, const Tensors& in) {
  Tensor best;
  window_of(settings).for_each_tap(padded_for_pooling(settings, in[0], true), [&](int64_t, const Tensor& seen) {
    best = best.defined() ? at::where(seen.gt(best).logical_or(seen.isnan()), seen, best) : seen.clone();
  });
  return best;
}

Tensor plain_mean(const Shape& settings, const Tensors& in) {
  const Window window = window_of(settings);
  Tensor sum;
  window.for_each_tap(padded_for_pooling(settings, in[0], false),
                      [&](int64_t, const Tensor& seen) { sum = sum.defined() ? sum + seen : seen; });
  return sum / c10::multiply_integers(window.size);
}

struct OwnPooling : torch::autograd::Function<OwnPooling> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& input, const Shape& settings,
                        bool is_max) {
    const Window window = window_of(settings);
    Shape shape = input.sizes().vec();
    for (size_t axis = 0; const int64_t padding : end_padding_of(settings)) {
      int64_t& length = shape[axis + 2];
      length = ((window.padding[axis] + length + padding - window.size[axis]) / window.stride[axis]) + 1;
      ++axis;
    }
    Tensor output = at::empty(shape, input.options(), layout_for_rank(shape.size()));
    const Tensor winners = is_max ? at::empty_like(output, at::kByte) : Tensor();
    pool_windows(window, input, output, winners);
    context->save_for_backward({winners});
    context->saved_data["settings"] = settings;
    context->saved_data["shape"] = input.sizes();
    return output;
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Shape shape = context->saved_data["shape"].toIntVector();
    const Tensor gradient = at::empty(shape, gradients[0].options(), layout_for_rank(shape.size()));
    unpool_windows(window_of(context->saved_data["settings"].toIntVector()), channels_last(gradients[0]),
                   context->get_saved_variables()[0], gradient);
    return {gradient, {}, {}};
  }
};

bool prefers_own_pooling(const Call& call, bool /*has_native_bf16*/) {
  return has_own_loops(call) && c10::multiply_integers(window_of(call.settings).size) <= kMostPooledTaps &&
         call.operands[0].shape.size() > 2;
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
  // libtorch pads both ends alike, and by at most half a window.
  Window window = window_of(settings);
  const auto is_small = [](int64_t padding, int64_t size) { return 2 * padding <= size; };
  if (end_padding_of(settings) == window.padding && std::ranges::equal(window.padding, window.size, is_small))
    return pool_by_planes(window, in[0], pool_2d);
  std::ranges::fill(window.padding, 0);
  return pool_by_planes(window, channels_last(padded_for_pooling(settings, in[0], kIsMax)), pool_2d);
}

Tensor library_global_mean(const Shape& /*settings*/, const Tensors& in) { return in[0].flatten(2).mean(2); }

Tensor plain_global_mean(const Shape& /*settings*/, const Tensors& in) {
  Tensor sum = in[0];
  while (sum.dim() > 2) sum = sum.sum(-1);
  return sum * (static_cast<double>(sum.numel()) / static_cast<double>(in[0].numel()));
}

template <bool kIsMax>
Kernel pooling(std::string_view name) {
  return {.name = name,
          .operand_names = {"input"},
          .library = library_pool<kIsMax>,
          .plain = kIsMax ? plain_max : plain_mean,
          .own = [](const Shape& settings, const Tensors& in) { return OwnPooling::apply(in[0], settings, kIsMax); },
          .prefers_own = prefers_own_pooling,
          .channels_are_independent = true};
}

const Kernel kMaxPool = pooling<true>("max pooling");
const Kernel kMeanPool = pooling<false>("mean pooling");
const Kernel kGlobalMean{.name = "global mean",
                         .operand_names = {"input"},
                         .library = library_global_mean,
                         .plain = plain_global_mean,
                         .channels_are_independent = true};

Tensor pool(const Kernel& kernel, const Site& site, const Tensor& input, const Window& window, Shape overhang) {
  overhang.resize(window.size.size());
  Shape shape = input.sizes().vec();
  for (size_t axis = 0; axis < overhang.size(); ++axis) shape[axis + 2] += overhang[axis];
  window.require_fit(shape, site.layer);
  Shape settings = window.packed();
  settings.insert(settings.end(), overhang.begin(), overhang.end());
  return site.kernels.run(kernel, settings, {channels_last(input)}, site.layer);
}

}  // namespace

Tensor max_pool(const Site& site, const Tensor& input, const Window& window, const Shape& overhang) {
  return pool(kMaxPool, site, input, window, overhang);
}

Tensor mean_pool(const Site& site, const Tensor& input, const Window& window, const Shape& overhang) {
  return pool(kMeanPool, site, input, window, overhang);
}

Tensor global_mean(const Site& site, const Tensor& input) {
  return site.kernels.run(kGlobalMean, {}, {channels_last(input.to(at::kFloat))}, site.layer);
}

}  // namespace candor::ops
