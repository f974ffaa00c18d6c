// Layers that select from their input, or reduce it.
#include <ATen/ops/cat.h>

#include "ops/rows.h"
#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

Layer make_argmax(const LayerSpec& spec) {
  const Fields param = spec.fields.message("argmax_param");
  spec.require_axes(0, 1);
  const Shape& input = spec.bottoms[0];
  const bool has_axis = param.has("axis");
  const int64_t axis = has_axis ? spec.axis(param, "axis", 1) : 1;
  const int64_t length = has_axis ? input[axis] : count_of(part_of(input, 1));
  const int64_t best = param.positive("top_k", 1);
  if (best > length) param.refuse("top_k", fmt::format("top_k is {}, and {}", best, spec.describe(0)), "lower it");
  const bool with_values = param.is_on("out_max_val");
  Shape shape = has_axis ? input : Shape{input[0], with_values ? 2 : 1, best};
  shape.resize(std::max(shape.size(), input.size()), 1);
  if (has_axis) shape[axis] = best;
  return {{shape}, [=](const Pass& pass) {
            const Tensor rows = has_axis ? pass.in[0].detach() : pass.in[0].detach().reshape({-1, length});
            // Caffe breaks a tie in favour of the later index.
            const auto [sorted, places] = rows.flip(axis).sort(/*stable=*/true, axis, /*descending=*/true);
            const Tensor values = sorted.narrow(axis, 0, best);
            const Tensor indices = (length - 1 - places.narrow(axis, 0, best)).to(at::kFloat);
            return Tensors{(!with_values ? indices : has_axis ? values : at::cat({indices, values}, 1)).reshape(shape)};
          }};
}

Layer make_reduction(const LayerSpec& spec) {
  const Fields param = spec.fields.message("reduction_param");
  const int64_t axis = spec.axis(param, "axis", 0);
  const std::string operation = param.text("operation", "SUM");
  const double factor = param.number("coeff", 1) /
                        static_cast<double>(operation == "MEAN" ? count_of(part_of(spec.bottoms[0], axis)) : 1);
  return {{part_of(spec.bottoms[0], 0, axis)}, [=](const Pass& pass) {
            const Tensor rows = pass.in[0].flatten(axis);
            const Tensor terms = operation == "ASUM" ? rows.abs() : operation == "SUMSQ" ? rows.square() : rows;
            return Tensors{terms.sum(-1) * factor};
          }};
}

Layer make_batch_reindex(const LayerSpec& spec) {
  spec.require_axes(0, 1);
  if (spec.bottoms[1].size() != 1) spec.refuse_shape(1, "and must be a list of indices", "give it one axis");
  const Target indices{.classes = spec.bottoms[0][0]};
  return {.tops = {joined(spec.bottoms[1], part_of(spec.bottoms[0], 1))},
          .forward = [=](const Pass& pass) { return Tensors{ops::rows_at(pass.in[0], labels_in(pass, indices))}; },
          .target = indices};
}

// The tops' shapes assume that the selector keeps every sample.
Layer make_filter(const LayerSpec& spec) {
  const size_t selector = spec.bottoms.size() - 1;
  if (spec.top_count != selector)
    spec.fields.refuse("top", "Filter needs a top for each bottom but the last", "add or remove a top");
  spec.require_axes(selector, 1);
  const int64_t samples = spec.bottoms[selector][0];
  if (count_of(spec.bottoms[selector]) != samples)
    spec.refuse_shape(selector, "and must have one value for each sample", "reduce it");
  for (size_t i = 0; i < selector; ++i)
    spec.require_shape(i, joined({samples}, part_of(spec.bottoms[i], 1)), spec.describe(selector));
  return {{spec.bottoms.begin(), spec.bottoms.end() - 1}, [=](const Pass& pass) {
            const Tensor kept = pass.in[selector].flatten().nonzero().flatten();
            Tensors tops;
            for (size_t i = 0; i < selector; ++i) tops.push_back(pass.in[i].index_select(0, kept));
            return tops;
          }};
}

Layer make_embed(const LayerSpec& spec) {
  const Fields param = spec.fields.message("embed_param");
  const int64_t outputs = param.positive("num_output");
  const Target words{.bottom = 0, .classes = param.positive("input_dim")};
  const Shape shape = joined(spec.bottoms[0], {outputs});
  return {.tops = {shape},
          .forward =
              [=](const Pass& pass) {
                const Tensor rows = ops::rows_at(pass.blobs[0], labels_in(pass, words));
                return Tensors{pass.blobs.size() > 1 ? rows + pass.blobs[1] : rows};
              },
          .blobs = weight_and_bias(param, {words.classes, outputs}, outputs),
          .target = words};
}

}  // namespace

std::vector<LayerType> selection_layers() {
  return {
      {"ArgMax", make_argmax},       {"BatchReindex", make_batch_reindex, {2, 2}},
      {"Embed", make_embed},         {"Filter", make_filter, {2, LayerType::kAny}, kOneOrMore},
      {"Reduction", make_reduction},
  };
}

}  // namespace candor::caffe
