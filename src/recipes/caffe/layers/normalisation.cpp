#include <ATen/core/grad_mode.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/where.h>

#include "nn/shared_norm.h"
#include "ops/pixelwise.h"
#include "recipes/caffe/layers/pooling.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

// Updates BatchNorm's running statistics. Caffe stores weighted sums of means and variances, and the total weight.
void add_to_sums(const Tensors& blobs, const Tensor& mean, const Tensor& variance, double correction, double kept) {
  const at::NoGradGuard no_gradients;
  blobs[0].mul_(kept).add_(mean);
  blobs[1].mul_(kept).add_(variance, correction);
  blobs[2].mul_(kept).add_(1);
}

Tensor normalise_by_batch(const Pass& pass, const Tensor& input, const Tensors& blobs, double epsilon, double kept) {
  if (pass.context.shares_norms) {
    const auto [mean, variance, unbiased_variance] = nn::shared_moments(pass.site().layer, input, pass.context);
    add_to_sums(blobs, mean, unbiased_variance, 1, kept);
    return ((input.movedim(1, -1) - mean) * (variance + epsilon).rsqrt()).movedim(-1, 1).to(input.scalar_type());
  }
  const auto [output, mean, inverse_deviation] = at::native_batch_norm(input, {}, {}, {}, {}, true, 0, epsilon);
  const double count = static_cast<double>(input.numel()) / static_cast<double>(input.size(1));
  add_to_sums(blobs, mean, (inverse_deviation.detach().pow(-2) - epsilon).clamp_min(0),
              count > 1 ? count / (count - 1) : 1, kept);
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
  const Shape per_channel = joined({-1}, Shape(std::max<size_t>(shape.size(), 2) - 2, 1));
  const Filler zeros = constant_filler(0);
  return {.tops = {shape},
          .forward =
              [=, epsilon = param.number("eps", 1e-5),
               kept = param.number("moving_average_fraction", 0.999)](const Pass& pass) {
                const Tensor input = shape.size() > 1 ? pass.in[0] : pass.in[0].unsqueeze(1);
                if (!is_stored) {
                  // A test net shares these blobs, and evaluation must not change them.
                  Tensors sums = pass.blobs;
                  for (Tensor& sum : sums) sum = pass.context.training ? sum : sum.clone();
                  return Tensors{normalise_by_batch(pass, input, sums, epsilon, kept).reshape(shape)};
                }
                const Tensor share = at::where(pass.blobs[2].eq(0), 0, pass.blobs[2].reciprocal());
                const Tensor scale = ((pass.blobs[1] * share) + epsilon).rsqrt();
                return Tensors{
                    ((input - (pass.blobs[0] * share).view(per_channel)) * scale.view(per_channel)).reshape(shape)};
              },
          .blobs = {{"mean_sum", {channels}, zeros, true},
                    {"variance_sum", {channels}, zeros, true},
                    {"weight_sum", {1}, zeros, true}}};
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
              return Tensors{pass.in[0] *
                             ((pooling.apply(pass, pass.in[0].square(), "AVE", false) * alpha) + 1).pow(-beta)};
            }};
  }
  spec.require_axes(0, 2);
  return pointwise(spec, [=, k = param.number("k", 1)](const Tensor& x) {
    const Tensor squares = at::constant_pad_nd(x.movedim(1, -1).square(), {size / 2, size / 2});
    Tensor sums = squares.narrow(-1, 0, x.size(1));
    for (int64_t i = 1; i < size; ++i) sums = sums + squares.narrow(-1, i, x.size(1));
    return x * ((sums * (alpha / static_cast<double>(size))) + k).pow(-beta).movedim(-1, 1);
  });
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
      {"BatchNorm", make_batch_norm},
      {"Bias", make_scale_or_bias, {1, 2}},
      {"LRN", make_lrn},
      {"MVN", make_mvn},
      {"Scale", make_scale_or_bias, {1, 2}},
      {"Softmax", make_softmax},
  };
}

}  // namespace candor::caffe
