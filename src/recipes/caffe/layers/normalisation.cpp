#include <ATen/core/grad_mode.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros_like.h>

#include "nn/shared_norm.h"
#include "ops/batch_norm.h"
#include "ops/pixelwise.h"
#include "recipes/caffe/layers/pooling.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

// Runs BatchNorm, and the layers that are fused into it.
Tensor normalise(const Pass& pass, const Tensor& mean, const Tensor& variance, double epsilon, bool from_batch) {
  const Tensors& scale = pass.scale_blobs;
  const auto as_map = [](const Tensor& blob) { return blob.defined() && blob.dim() == 1 ? blob.unsqueeze(1) : blob; };
  const Tensor input = as_map(pass.in[0]);
  const ops::NormParameters own{scale.empty() ? at::ones_like(mean) : scale[0],
                                scale.size() < 2 ? at::zeros_like(mean) : scale[1], mean, variance, epsilon};
  const auto [norm, uses_batch] = nn::norm_call(pass.name, input, {own, from_batch}, pass.context);
  const Tensor output = pass.rectifies
                            ? ops::batch_norm_relu(pass.site(), input, norm, uses_batch, as_map(pass.residual))
                            : ops::batch_norm(pass.site(), input, norm, uses_batch);
  return pass.in[0].dim() == 1 ? output.squeeze(1) : output;
}

// Caffe stores weighted sums of the batches' means and variances, and the total weight.
Tensor normalise_by_batch(const Pass& pass, double epsilon, double kept) {
  const Tensors& sums = pass.blobs;
  const Tensor mean = at::zeros_like(sums[0]);
  const Tensor variance = at::zeros_like(sums[1]);
  Tensor output = normalise(pass, mean, variance, epsilon, true);
  if (!pass.context.training) return output;  // a test net shares these blobs, and evaluation must not change them
  // The kernel has moved its running statistics from zero towards the batch's, by its momentum.
  const at::NoGradGuard no_gradients;
  sums[0].mul_(kept).add_(mean, 1 / ops::kNormMomentum);
  sums[1].mul_(kept).add_(variance, 1 / ops::kNormMomentum);
  sums[2].mul_(kept).add_(1);
  return output;
}

Layer make_batch_norm(const LayerSpec& spec) {
  spec.require_axes(0, 1);
  const Fields param = spec.fields.message("batch_norm_param");
  const Shape& shape = spec.bottoms[0];
  const int64_t channels = shape.size() > 1 ? shape[1] : 1;
  const bool is_stored = param.is_on("use_global_stats", !spec.is_training);
  if (!is_stored && count_of(shape) == channels) {
    throw Fault({.code = Code::BatchTooSmall,
                 .where = spec.bottom_names[0].origin,
                 .message = fmt::format("{}, so BatchNorm gets one value for each channel, and gives only zeros",
                                        spec.describe(0)),
                 .fix = "use a batch of 2 or more, or use_global_stats: true"});
  }
  const Filler zeros = constant_filler(0);
  return {.tops = {shape},
          .forward =
              [=, epsilon = param.number("eps", 1e-5),
               kept = param.number("moving_average_fraction", 0.999)](const Pass& pass) {
                if (!is_stored) return Tensors{normalise_by_batch(pass, epsilon, kept)};
                const Tensor share = at::where(pass.blobs[2].eq(0), 0, pass.blobs[2].reciprocal());
                return Tensors{normalise(pass, pass.blobs[0] * share, pass.blobs[1] * share, epsilon, false)};
              },
          .blobs = {{"mean_sum", {channels}, zeros, true},
                    {"variance_sum", {channels}, zeros, true},
                    {"weight_sum", {1}, zeros, true}},
          .part = Layer::Part::Norm};
}

// Scale and Bias broadcast an operand that spans some adjacent axes of the first bottom.
Layer make_scale_or_bias(const LayerSpec& spec) {
  const bool scales = spec.type == "Scale";
  const Fields param = spec.fields.message(scales ? "scale_param" : "bias_param");
  const Shape& input = spec.bottoms[0];
  const bool is_given = spec.bottoms.size() > 1;
  const int64_t wanted = is_given ? std::ssize(spec.bottoms[1]) : param.integer("num_axes", 1);
  const int64_t axis = wanted == 0 ? 0 : spec.axis(param, "axis", 1);
  const int64_t end = wanted == -1 ? std::ssize(input) : axis + wanted;
  if (end < axis || end > std::ssize(input))
    spec.refuse_shape(0, fmt::format("and has no {} axes from axis {} on", wanted, axis),
                      "set axis and num_axes to fit");
  const Shape operand = part_of(input, axis, end);
  if (is_given) spec.require_shape(1, operand, fmt::format("it meets axis {} on, and {}", axis, spec.describe(0)));

  Layer layer{.tops = {input}};
  if (scales && !is_given && axis == 1 && end == 2) layer.part = Layer::Part::ChannelScale;
  if (!is_given) layer.blobs.push_back({scales ? "scale" : "bias", operand, filler_or(param, scales ? 1 : 0)});
  const bool has_bias = scales && param.is_on("bias_term");
  if (has_bias) layer.blobs.push_back({"bias", operand, filler_from(param.message("bias_filler"))});
  layer.forward = [=, spread = joined(operand, Shape(input.size() - end, 1))](const Pass& pass) {
    const Tensor other = (is_given ? pass.in[1] : pass.blobs[0]).reshape(spread);
    const Tensor result = scales ? pass.in[0] * other : pass.in[0] + other;
    return Tensors{has_bias ? result.add_(pass.blobs.back().reshape(spread)) : result};
  };
  return layer;
}

Layer make_lrn(const LayerSpec& spec) {
  const Fields param = spec.fields.message("lrn_param");
  const int64_t size = param.positive("local_size", 5);
  if (size % 2 == 0) param.refuse("local_size", "local_size is even", "make it odd");
  const double alpha = param.number("alpha", 1);
  const double beta = param.number("beta", 0.75);
  if (param.text("norm_region") == "WITHIN_CHANNEL") {
    spec.require_axes(0, 3);
    const Shape map = part_of(spec.bottoms[0], 2);
    const Pooling pooling({Shape(map.size(), size), Shape(map.size(), 1), Shape(map.size(), size / 2)}, map);
    return {{spec.bottoms[0]}, [=](const Pass& pass) {
              const Tensor x = pass.in[0].to(at::kFloat);
              return Tensors{x * ((pooling.apply(pass, x.square(), "AVE", false) * alpha) + 1).pow(-beta)};
            }};
  }
  spec.require_axes(0, 2);
  return {{spec.bottoms[0]}, [norm = ops::ResponseNorm{size, alpha, beta, param.number("k", 1)}](const Pass& pass) {
            return Tensors{ops::response_norm(pass.site(), pass.in[0], norm)};
          }};
}

Layer make_mvn(const LayerSpec& spec) {
  spec.require_axes(0, 2);
  const Fields param = spec.fields.message("mvn_param");
  const int64_t length = count_of(part_of(spec.bottoms[0], param.is_on("across_channels") ? 1 : 2));
  return pointwise(spec, [=, divides = param.is_on("normalize_variance", true),
                          epsilon = param.number("eps", 1e-9)](const Tensor& x) {
    const Tensor rows = x.reshape({-1, length});
    const Tensor centred = rows - rows.mean(1, true);
    // This uses norm() because its gradient is finite at 0, unlike that of sqrt().
    return (divides ? centred / ((centred.norm(2, {1}, true) / std::sqrt(length)) + epsilon) : centred).view(x.sizes());
  });
}

Layer make_softmax(const LayerSpec& spec) {
  const Shape& shape = spec.bottoms[0];
  const int64_t axis = spec.axis(spec.fields.message("softmax_param"), "axis", 1);
  const Shape as_pixels = {count_of(part_of(shape, 0, axis)), shape[axis], count_of(part_of(shape, axis + 1)), 1};
  return {{shape}, [=](const Pass& pass) {
            return Tensors{ops::pixel_softmax(pass.site(), pass.in[0].reshape(as_pixels)).reshape(shape)};
          }};
}

}  // namespace

std::vector<LayerType> normalisation_layers() {
  return {
      {"BatchNorm", make_batch_norm, {}, {}, kAnyPrecision},
      {"Bias", make_scale_or_bias, {1, 2}},
      {"LRN", make_lrn, {}, {}, kAnyPrecision},
      {"MVN", make_mvn},
      {"Scale", make_scale_or_bias, {1, 2}},
      {"Softmax", make_softmax},
  };
}

}  // namespace candor::caffe
