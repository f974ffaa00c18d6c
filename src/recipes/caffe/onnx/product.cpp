// Layers that multiply by a matrix.
#include "recipes/caffe/onnx/translation.h"

namespace candor::caffe {
namespace {

onnx::Values inner_product_nodes(const Translation& t) {
  const Fields param = t.param("inner_product_param");
  const int64_t axis = std::ssize(t.layer.tops[0]) - 1;
  onnx::Values inputs = {flatten(t.in[0], axis), t.blob(0)};
  if (t.blobs.size() > 1) inputs.push_back(t.blob(1));
  const onnx::Value rows = op("Gemm", inputs, {{"transB", !param.is_on("transpose")}});
  return {axis == 1 ? rows : reshape(rows, onnx::Values{shape_of(t.in[0], 0, axis), shape_of(rows, 1)})};
}

// This uses Scan, since ONNX's LSTM and RNN can't start a new sequence in the middle of a stream.
onnx::Values recurrent_nodes(const Translation& t) {
  const bool is_lstm = t.spec.type == "LSTM";
  const int64_t states = is_lstm ? 2 : 1;
  const bool exposes_state = t.spec.top_count > 1;
  const bool has_static_input = std::ssize(t.in) == 3 + (exposes_state ? states : 0);
  const size_t recurrent = has_static_input ? 3 : 2;
  const int64_t width = t.layer.tops[0].back();
  const auto times = [&](const onnx::Value& x, size_t blob) {
    return onnx::op("MatMul", {x, transpose(t.blob(blob), {1, 0})});
  };
  onnx::Value inputs = times(reshape(t.in[0], Shape{0, 0, -1}), 0) + t.blob(1);
  if (has_static_input) inputs = inputs + times(flatten(t.in[2], 1), 2);
  onnx::Values first(states, filled(onnx::concat({shape_of(t.in[0], 1, 2), t.graph.integers({width})}, 0), 0));
  for (int64_t i = 0; exposes_state && i < states; ++i) first[i] = squeeze(t.in[t.in.size() - states + i], 0);

  const onnx::Values last = t.graph.scan(first, {inputs, unsqueeze(t.in[1], {2})}, [&](const onnx::Values& step) {
    const onnx::Value& goes_on = step.back();
    const onnx::Value sums = step[states] + times(step[0] * goes_on, recurrent);
    if (!is_lstm) return onnx::Values(2, onnx::op("Tanh", {sums}));
    // The gates are in the order input, forget, output, candidate.
    const auto gate = [&](const char* kind, int64_t i) {
      return onnx::op(kind, {slice(sums, 1, i * width, (i + 1) * width)});
    };
    const onnx::Value cell = (goes_on * gate("Sigmoid", 1) * step[1]) + (gate("Sigmoid", 0) * gate("Tanh", 3));
    const onnx::Value output = gate("Sigmoid", 2) * onnx::op("Tanh", {cell});
    return onnx::Values{output, cell, output};
  });
  onnx::Values tops = {is_lstm ? last.back()
                               : onnx::op("Tanh", {times(last.back(), recurrent + 1) + t.blob(recurrent + 2)})};
  for (int64_t i = 0; exposes_state && i < states; ++i) tops.push_back(unsqueeze(last[i], {0}));
  return tops;
}

}  // namespace

Translators product_translators() {
  return {{"InnerProduct", inner_product_nodes}, {"LSTM", recurrent_nodes}, {"RNN", recurrent_nodes}};
}

}  // namespace candor::caffe
