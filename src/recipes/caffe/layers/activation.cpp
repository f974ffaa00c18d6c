// Layers that work element by element.
#include <ATen/ops/elu.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/where.h>

#include "ops/sequence.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

Layer make_abs(const LayerSpec& spec) {
  return pointwise(spec, [](const Tensor& x) { return x.abs(); });
}
Layer make_bnll(const LayerSpec& spec) {
  return pointwise(spec, [](const Tensor& x) { return at::softplus(x); });
}
Layer make_sigmoid(const LayerSpec& spec) {
  std::ignore = spec.fields.message("sigmoid_param");
  return pointwise(spec, [](const Tensor& x) { return x.sigmoid(); });
}
Layer make_tanh(const LayerSpec& spec) {
  std::ignore = spec.fields.message("tanh_param");
  return pointwise(spec, [](const Tensor& x) { return x.tanh(); });
}

Layer make_relu(const LayerSpec& spec) {
  const double slope = spec.fields.message("relu_param").number("negative_slope", 0);
  Layer layer = pointwise(spec, [=](const Tensor& x) { return slope == 0 ? x.relu() : at::leaky_relu(x, slope); });
  if (slope == 0) layer.part = Layer::Part::Relu;
  return layer;
}

Layer make_elu(const LayerSpec& spec) {
  return pointwise(spec, [alpha = spec.fields.message("elu_param").number("alpha", 1)](const Tensor& x) {
    return at::elu(x, alpha);
  });
}

Layer make_swish(const LayerSpec& spec) {
  return pointwise(spec, [beta = spec.fields.message("swish_param").number("beta", 1)](const Tensor& x) {
    return x * (x * beta).sigmoid();
  });
}

Layer make_threshold(const LayerSpec& spec) {
  const double threshold = spec.fields.message("threshold_param").number("threshold", 0);
  return pointwise(spec, [=](const Tensor& x) { return x.gt(threshold).to(at::kFloat); });
}

Layer make_clip(const LayerSpec& spec) {
  const Fields param = spec.fields.message("clip_param");
  if (!param.has("min") || !param.has("max"))
    param.refuse("", "Clip needs both min and max", "add clip_param { min: A max: B }");
  return pointwise(spec, [low = param.number("min", 0), high = param.number("max", 0)](const Tensor& x) {
    return x.clamp(low, high);
  });
}

std::function<Tensor(const Tensor&)> scale_and_shift(const Fields& param) {
  return [scale = param.number("scale", 1), shift = param.number("shift", 0)](const Tensor& x) {
    return (x * scale) + shift;
  };
}

Layer make_power(const LayerSpec& spec) {
  const Fields param = spec.fields.message("power_param");
  return pointwise(spec, [inner = scale_and_shift(param), power = param.number("power", 1)](const Tensor& x) {
    return power == 1 ? inner(x) : inner(x).pow(power);
  });
}

Layer make_exp(const LayerSpec& spec) {
  const Fields param = spec.fields.message("exp_param");
  return pointwise(spec, [inner = scale_and_shift(param), factor = log_of_base(param)](const Tensor& x) {
    return (inner(x) * factor).exp();
  });
}

Layer make_log(const LayerSpec& spec) {
  const Fields param = spec.fields.message("log_param");
  if (log_of_base(param) == 0) param.refuse("base", "there is no logarithm to the base 1", "use another base");
  return pointwise(spec, [inner = scale_and_shift(param), divisor = log_of_base(param)](const Tensor& x) {
    return inner(x).log() / divisor;
  });
}

Layer make_prelu(const LayerSpec& spec) {
  spec.require_axes(0, 2);
  const Fields param = spec.fields.message("prelu_param");
  const Shape slopes = param.is_on("channel_shared") ? Shape() : Shape{spec.bottoms[0][1]};
  return {.tops = {spec.bottoms[0]},
          .forward = [](const Pass& pass) { return Tensors{pass.in[0].prelu(pass.blobs[0].view(-1))}; },
          .blobs = {{"slope", slopes, filler_or(param, 0.25)}}};
}

Layer make_dropout(const LayerSpec& spec) {
  const Fields param = spec.fields.message("dropout_param");
  const double ratio = param.number("dropout_ratio", 0.5);
  if (ratio < 0 || ratio >= 1)
    param.refuse("dropout_ratio", fmt::format("dropout_ratio is {}", ratio), "make it at least 0 and less than 1");
  return {
      {spec.bottoms[0]}, [=, is_training = spec.is_training](const Pass& pass) {
        if (!is_training || ratio == 0) return pass.in;
        return Tensors{
            ops::dropout(pass.site(), pass.in[0].flatten(), ratio, pass.rng_for(pass.in[0])).view(pass.in[0].sizes())};
      }};
}

Layer make_eltwise(const LayerSpec& spec) {
  for (size_t i = 1; i < spec.bottoms.size(); ++i) spec.require_shape(i, spec.bottoms[0], spec.describe(0));
  const Fields param = spec.fields.message("eltwise_param");
  const std::string operation = param.text("operation", "SUM");
  std::vector<double> factors = operation == "SUM" ? param.numbers("coeff") : std::vector<double>();
  if (factors.empty()) factors.assign(spec.bottoms.size(), 1);
  if (factors.size() != spec.bottoms.size())
    param.refuse("coeff", fmt::format("there are {} of coeff, for {} bottoms", factors.size(), spec.bottoms.size()),
                 "give one for each");
  const bool is_sum = operation == "SUM" && factors == std::vector{1.0, 1.0};
  return {.tops = {spec.bottoms[0]},
          .forward =
              [=](const Pass& pass) {
                Tensor result = factors[0] == 1 ? pass.in[0] : pass.in[0] * factors[0];
                for (size_t i = 1; i < pass.in.size(); ++i) {
                  const Tensor& next = pass.in[i];
                  // Caffe gives a tie to the second bottom, but not to a later one.
                  result = operation == "SUM"    ? result.add(next, factors[i])
                           : operation == "PROD" ? result * next
                                                 : at::where(i == 1 ? next >= result : next > result, next, result);
                }
                return Tensors{result};
              },
          .part = is_sum ? Layer::Part::Sum : Layer::Part::None};
}

}  // namespace

std::vector<LayerType> activation_layers() {
  return {
      {"AbsVal", make_abs},
      {"BNLL", make_bnll},
      {"Clip", make_clip},
      {"Dropout", make_dropout, {}, {}, kAnyPrecision},
      {"ELU", make_elu},
      {"Eltwise", make_eltwise, {2, LayerType::kAny}, {}, kAnyPrecision},
      {"Exp", make_exp},
      {"Log", make_log},
      {"Power", make_power},
      {"PReLU", make_prelu},
      {"ReLU", make_relu, {}, {}, kAnyPrecision},
      {"Sigmoid", make_sigmoid},
      {"Swish", make_swish},
      {"TanH", make_tanh},
      {"Threshold", make_threshold},
  };
}

}  // namespace candor::caffe
