// Layers that reduce or normalise their input.
#include "engine/pretrained/tensor_file.h"
#include "recipes/caffe/onnx/translation.h"

namespace candor::caffe {
namespace {

onnx::Values batch_norm_nodes(const Translation& t) {
  const Fields param = t.param("batch_norm_param");
  const double epsilon = param.number("eps", 1e-5);
  if (!param.is_on("use_global_stats", !t.spec.is_training)) {
    const Shape axes = joined({0}, onnx::axes_from(2, t.rank()));
    const onnx::Value centred = t.in[0] - reduce("Mean", t.in[0], axes, true);
    return {centred / onnx::op("Sqrt", {reduce("Mean", centred * centred, axes, true) + epsilon})};
  }
  const auto count = t.blobs[2].value.item<float>();
  const auto average = [&](const nn::NamedTensor& sums) {
    return t.graph.weight(stored_form({sums.name + "/count", sums.value * (count == 0 ? 0 : 1 / count)}));
  };
  const Shape& channels = t.layer.blobs[0].shape;
  const auto all = [&](double value) {
    return t.graph.constant(onnx::Element::Float32, channels, std::vector(channels[0], value));
  };
  const onnx::Value map = t.rank() > 1 ? t.in[0] : unsqueeze(t.in[0], {1});
  const onnx::Value result = onnx::op(
      "BatchNormalization", {map, all(1), all(0), average(t.blobs[0]), average(t.blobs[1])}, {{"epsilon", epsilon}});
  return {t.rank() > 1 ? result : squeeze(result, 1)};
}

onnx::Values lrn_nodes(const Translation& t) {
  const Fields param = t.param("lrn_param");
  const int64_t size = param.positive("local_size", 5);
  const double alpha = param.number("alpha", 1);
  const double beta = param.number("beta", 0.75);
  const double k = param.number("k", 1);
  const onnx::Value& x = t.in[0];
  if (param.text("norm_region") == "WITHIN_CHANNEL") {
    const auto each = [&](int64_t length) { return Shape(t.rank() - 2, length); };
    return {x * power((pooled_means(x * x, {each(size), each(1), each(size / 2)}, false) * alpha) + 1, -beta)};
  }
  // ONNX Runtime's LRN accepts only these cases.
  if (t.rank() == 4 && alpha > 0 && beta > 0)
    return {op("LRN", t.in, {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", k}})};
  const onnx::Value sums = op("Sum", taps_along(pad(x * x, 1, {size / 2}, {size / 2}), 1, size));
  return {x * power((sums * (alpha / static_cast<double>(size))) + k, -beta)};
}

onnx::Values mvn_nodes(const Translation& t) {
  const Fields param = t.param("mvn_param");
  const Shape axes = onnx::axes_from(param.is_on("across_channels") ? 1 : 2, t.rank());
  const onnx::Value centred = t.in[0] - reduce("Mean", t.in[0], axes, true);
  if (!param.is_on("normalize_variance", true)) return {centred};
  return {centred / (onnx::op("Sqrt", {reduce("Mean", centred * centred, axes, true)}) + param.number("eps", 1e-9))};
}

onnx::Values softmax_nodes(const Translation& t) {
  return {op("Softmax", t.in, {{"axis", t.spec.axis(t.param("softmax_param"), "axis", 1)}})};
}

onnx::Values reduction_nodes(const Translation& t) {
  const Fields param = t.param("reduction_param");
  const std::string operation = param.text("operation", "SUM");
  const char* kind = operation == "ASUM"    ? "L1"
                     : operation == "SUMSQ" ? "SumSquare"
                     : operation == "MEAN"  ? "Mean"
                                            : "Sum";
  return {reduce(kind, t.in[0], onnx::axes_from(t.spec.axis(param, "axis", 0), t.rank())) * param.number("coeff", 1)};
}

}  // namespace

Translators statistic_translators() {
  return {
      {"BatchNorm", batch_norm_nodes}, {"LRN", lrn_nodes},         {"MVN", mvn_nodes},
      {"Reduction", reduction_nodes},  {"Softmax", softmax_nodes},
  };
}

}  // namespace candor::caffe
