// Layers that work element by element.
#include "recipes/caffe/onnx/translation.h"

namespace candor::caffe {
namespace {

onnx::Values relu_nodes(const Translation& t) {
  const double slope = t.param("relu_param").number("negative_slope", 0);
  return {slope == 0 ? op("Relu", t.in) : op("LeakyRelu", t.in, {{"alpha", slope}})};
}

onnx::Values elu_nodes(const Translation& t) {
  return {op("Elu", t.in, {{"alpha", t.param("elu_param").number("alpha", 1)}})};
}

onnx::Values prelu_nodes(const Translation& t) { return {onnx::op("PRelu", {t.in[0], t.blob(0, t.rank() - 2)})}; }

onnx::Values swish_nodes(const Translation& t) {
  return {t.in[0] * onnx::op("Sigmoid", {t.in[0] * t.param("swish_param").number("beta", 1)})};
}

onnx::Values threshold_nodes(const Translation& t) {
  return {cast(greater(t.in[0], t.param("threshold_param").number("threshold", 0)), onnx::Element::Float32)};
}

onnx::Values clip_nodes(const Translation& t) {
  const Fields param = t.param("clip_param");
  return {clamp(t.in[0], param.number("min", 0), param.number("max", 0))};
}

onnx::Value scaled_and_shifted(const onnx::Value& x, const Fields& param) {
  return (x * param.number("scale", 1)) + param.number("shift", 0);
}

onnx::Values power_nodes(const Translation& t) {
  const Fields param = t.param("power_param");
  return {power(scaled_and_shifted(t.in[0], param), param.number("power", 1))};
}

onnx::Values exp_nodes(const Translation& t) {
  const Fields param = t.param("exp_param");
  return {onnx::op("Exp", {scaled_and_shifted(t.in[0], param) * log_of_base(param)})};
}

onnx::Values log_nodes(const Translation& t) {
  const Fields param = t.param("log_param");
  return {onnx::op("Log", {scaled_and_shifted(t.in[0], param)}) / log_of_base(param)};
}

onnx::Values dropout_nodes(const Translation& t) {
  if (t.spec.is_training && t.param("dropout_param").number("dropout_ratio", 0.5) > 0)
    t.refuse("its `phase: TRAIN` makes it draw random numbers", "remove that field");
  return t.in;
}

onnx::Values eltwise_nodes(const Translation& t) {
  const Fields param = t.param("eltwise_param");
  const std::string operation = param.text("operation", "SUM");
  if (operation == "MAX") return {op("Max", t.in)};
  std::vector<double> factors = operation == "SUM" ? param.numbers("coeff") : std::vector<double>();
  factors.resize(t.in.size(), 1);
  onnx::Value result = t.in[0] * factors[0];
  for (size_t i = 1; i < t.in.size(); ++i)
    result = operation == "SUM" ? result + (t.in[i] * factors[i]) : result * t.in[i];
  return {result};
}

onnx::Values scale_or_bias_nodes(const Translation& t) {
  const bool scales = t.spec.type == "Scale";
  const Fields param = t.param(scales ? "scale_param" : "bias_param");
  const bool is_given = t.in.size() > 1;
  const int64_t axes = std::ssize(is_given ? t.spec.bottoms[1] : t.layer.blobs[0].shape);
  const int64_t after = axes == 0 ? 0 : t.rank() - t.spec.axis(param, "axis", 1) - axes;
  const onnx::Value other = is_given ? unsqueeze(t.in[1], onnx::axes_from(axes, axes + after)) : t.blob(0, after);
  if (!scales) return {t.in[0] + other};
  const onnx::Value product = t.in[0] * other;
  return {param.is_on("bias_term") ? product + t.blob(t.blobs.size() - 1, after) : product};
}

}  // namespace

Translators element_translators() {
  return {
      {"AbsVal", [](const Translation& t) -> onnx::Values { return {op("Abs", t.in)}; }},
      {"BNLL", [](const Translation& t) -> onnx::Values { return {op("Softplus", t.in)}; }},
      {"Bias", scale_or_bias_nodes},
      {"Clip", clip_nodes},
      {"Dropout", dropout_nodes},
      {"ELU", elu_nodes},
      {"Eltwise", eltwise_nodes},
      {"Exp", exp_nodes},
      {"Log", log_nodes},
      {"Power", power_nodes},
      {"PReLU", prelu_nodes},
      {"ReLU", relu_nodes},
      {"Scale", scale_or_bias_nodes},
      {"Sigmoid", [](const Translation& t) -> onnx::Values { return {op("Sigmoid", t.in)}; }},
      {"Swish", swish_nodes},
      {"TanH", [](const Translation& t) -> onnx::Values { return {op("Tanh", t.in)}; }},
      {"Threshold", threshold_nodes},
  };
}

}  // namespace candor::caffe
