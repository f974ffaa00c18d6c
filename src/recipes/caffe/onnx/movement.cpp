// Layers that rearrange or select values, or that have no input.
#include "recipes/caffe/onnx/translation.h"

namespace candor::caffe {
namespace {

onnx::Values flatten_nodes(const Translation& t) {
  const Fields param = t.param("flatten_param");
  const int64_t first = t.spec.axis(param, "axis", 1);
  const int64_t end = t.spec.axis(param, "end_axis", -1) + 1;
  if (first == 1 && end == t.rank()) return {flatten(t.in[0], 1)};
  const onnx::Value merged = reduce("Prod", shape_of(t.in[0], first, end), {0}, true);
  return {reshape(t.in[0], onnx::Values{shape_of(t.in[0], 0, first), merged, shape_of(t.in[0], end)})};
}

// Lengths of 0 and -1 mean the same in ONNX as in Caffe.
onnx::Values reshape_nodes(const Translation& t) {
  const Fields param = t.param("reshape_param");
  const int64_t axis = param.integer("axis", 0);
  const int64_t first = axis >= 0 ? axis : t.rank() + axis + 1;
  const int64_t replaced = param.integer("num_axes", -1);
  onnx::Values parts = {t.graph.integers(joined(Shape(first, 0), param.message("shape").integers("dim")))};
  if (replaced != -1) parts.push_back(shape_of(t.in[0], first + replaced));
  return {reshape(t.in[0], parts)};
}

onnx::Values concat_nodes(const Translation& t) {
  const Fields param = t.param("concat_param");
  return {concat(t.in, t.spec.axis(param, param.has("concat_dim") ? "concat_dim" : "axis", 1))};
}

onnx::Values slice_nodes(const Translation& t) {
  const Fields param = t.param("slice_param");
  const int64_t axis = t.spec.axis(param, param.has("slice_dim") ? "slice_dim" : "axis", 1);
  if (!param.has("slice_point")) {
    return t.graph.apply("Split", t.in, std::vector(t.spec.top_count, onnx::Element::Float32),
                         {{"axis", axis}, {"num_outputs", t.spec.top_count}});
  }
  const Shape points = joined(joined({0}, param.integers("slice_point")), {onnx::kToEnd});
  onnx::Values tops;
  for (size_t i = 1; i < points.size(); ++i) tops.push_back(slice(t.in[0], axis, points[i - 1], points[i]));
  return tops;
}

onnx::Values crop_nodes(const Translation& t) {
  const Fields param = t.param("crop_param");
  const int64_t first = t.spec.axis(param, "axis", 2);
  Shape offsets = param.integers("offset");
  if (offsets.size() <= 1) offsets.assign(t.rank() - first, param.integer("offset", 0));
  const onnx::Value starts = t.graph.integers(offsets);
  return {onnx::op("Slice", {t.in[0], starts, starts + shape_of(t.in[1], first),
                             t.graph.integers(onnx::axes_from(first, t.rank()))})};
}

onnx::Values tile_nodes(const Translation& t) {
  const Fields param = t.param("tile_param");
  Shape repeats(t.rank(), 1);
  repeats[t.spec.axis(param, "axis", 1)] = param.positive("tiles");
  return {onnx::op("Tile", {t.in[0], t.graph.integers(repeats)})};
}

onnx::Values dummy_data_nodes(const Translation& t) {
  std::vector<Fields> fillers = t.param("dummy_data_param").messages("data_filler");
  if (fillers.empty()) fillers.push_back(t.param(""));
  onnx::Values tops;
  for (const Shape& shape : t.layer.tops) {
    const Fields& filler = fillers[std::min(tops.size(), fillers.size() - 1)];
    if (filler.text("type", "constant") != "constant")
      t.refuse(fmt::format("its filler is {}, and only constants are exported", filler.text("type")),
               "make it an Input layer, and give its values when the graph is run");
    tops.push_back(filled(t.graph.integers(shape), filler.number("value", 0)));
  }
  return tops;
}

onnx::Values argmax_nodes(const Translation& t) {
  const Fields param = t.param("argmax_param");
  const bool has_axis = param.has("axis");
  const int64_t axis = has_axis ? t.spec.axis(param, "axis", 1) : 1;
  const onnx::Value rows = has_axis ? t.in[0] : flatten(t.in[0], 1);
  // Caffe breaks a tie in favour of the later index.
  const auto [values, places] =
      largest(slice(rows, axis, -1, -onnx::kToEnd, -1), axis, t.graph.integers({param.positive("top_k", 1)}));
  const onnx::Value indices = cast(length_of(rows, axis) - 1 - places, onnx::Element::Float32);
  const bool with_values = param.is_on("out_max_val");
  const Shape& top = t.layer.tops[0];
  if (has_axis) return {with_values ? values : indices};
  return {reshape(with_values ? onnx::concat({indices, values}, 1) : indices, joined({0}, part_of(top, 1)))};
}

onnx::Values batch_reindex_nodes(const Translation& t) {
  return {gather(t.in[0], 0, cast(t.in[1], onnx::Element::Int64))};
}

onnx::Values filter_nodes(const Translation& t) {
  const onnx::Value is_kept = cast(reshape(t.in.back(), Shape{-1}), onnx::Element::Bool);
  onnx::Values tops;
  for (size_t i = 0; i < t.spec.top_count; ++i) tops.push_back(onnx::op("Compress", {t.in[i], is_kept}, {{"axis", 0}}));
  return tops;
}

onnx::Values embed_nodes(const Translation& t) {
  const onnx::Value rows = gather(t.blob(0), 0, cast(t.in[0], onnx::Element::Int64));
  return {t.blobs.size() > 1 ? rows + t.blob(1) : rows};
}

}  // namespace

Translators movement_translators() {
  return {
      {"ArgMax", argmax_nodes},
      {"BatchReindex", batch_reindex_nodes},
      {"Concat", concat_nodes},
      {"Crop", crop_nodes},
      {"DummyData", dummy_data_nodes},
      {"Embed", embed_nodes},
      {"Filter", filter_nodes},
      {"Flatten", flatten_nodes},
      {"Parameter", [](const Translation& t) -> onnx::Values { return {t.blob(0)}; }},
      {"Reshape", reshape_nodes},
      {"Slice", slice_nodes},
      {"Split", [](const Translation& t) { return onnx::Values(t.spec.top_count, t.in[0]); }},
      {"Tile", tile_nodes},
  };
}

}  // namespace candor::caffe
