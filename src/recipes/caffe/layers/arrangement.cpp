// Layers that only rearrange values, or that have no input.
#include <ATen/ops/cat.h>

#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

Layer reshaping(const LayerSpec& spec, const Shape& shape) {
  const bool keeps_samples = !shape.empty() && !spec.bottoms[0].empty() && shape[0] == spec.bottoms[0][0];
  return {.tops = {shape},
          .forward = [=](const Pass& pass) { return Tensors{pass.in[0].reshape(shape)}; },
          .offsets = Shape(keeps_samples ? 1 : 0, 0)};
}

Layer make_flatten(const LayerSpec& spec) {
  const Fields param = spec.fields.message("flatten_param");
  const Shape& shape = spec.bottoms[0];
  const int64_t first = spec.axis(param, "axis", 1);
  const int64_t end = spec.axis(param, "end_axis", -1) + 1;
  if (end <= first) param.refuse("end_axis", "end_axis lies before axis", "swap them");
  return reshaping(
      spec, joined(joined(part_of(shape, 0, first), {count_of(part_of(shape, first, end))}), part_of(shape, end)));
}

Layer make_reshape(const LayerSpec& spec) {
  const Fields param = spec.fields.message("reshape_param");
  const Shape& old = spec.bottoms[0];
  const int64_t axis = param.integer("axis", 0);
  const int64_t first = axis >= 0 ? axis : std::ssize(old) + axis + 1;
  const int64_t replaced = param.integer("num_axes", -1);
  const int64_t end = replaced == -1 ? std::ssize(old) : first + replaced;
  if (first < 0 || first > end || end > std::ssize(old))
    param.refuse("axis", fmt::format("axis and num_axes reach beyond the bottom: {}", spec.describe(0)),
                 "name axes that it has");
  const Fields wanted = param.message("shape");
  Shape lengths = wanted.integers("dim");
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] == 0 && first + i >= old.size())
      wanted.refuse("dim", fmt::format("a dim of 0 copies an axis that the bottom lacks: {}", spec.describe(0)),
                    "write the length");
    if (lengths[i] == 0) lengths[i] = old[first + i];
  }
  const Shape asked = joined(joined(part_of(old, 0, first), lengths), part_of(old, end));
  Shape shape = asked;
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  const bool is_sane = has_at_most(shape, INT32_MAX);
  if (is_sane && open != shape.end()) *open = count_of(old) / std::max<int64_t>(count_of(shape), 1);
  if (!is_sane || count_of(shape) != count_of(old)) {
    throw Fault({.code = Code::ShapeMismatch,
                 .where = wanted.origin(),
                 .message = fmt::format("{}, whose {} values do not fill {}", spec.describe(0), count_of(old),
                                        shape_text(asked)),
                 .fix = "write 0 for a length that stays, the batch's above all, and -1 for at most one"});
  }
  return reshaping(spec, shape);
}

Layer make_split(const LayerSpec& spec) {
  return {.tops = std::vector(spec.top_count, spec.bottoms[0]),
          .forward = [count = spec.top_count](const Pass& pass) { return Tensors(count, pass.in[0]); },
          .offsets = Shape(spec.top_count, 0)};
}

Layer make_silence(const LayerSpec& /*spec*/) {
  return {{}, [](const Pass&) { return Tensors(); }};
}

// `candor predict` writes the file.
Layer make_hdf5_output(const LayerSpec& spec) {
  std::ignore = spec.fields.message("hdf5_output_param").required_text("file_name");
  return make_silence(spec);
}

Layer make_concat(const LayerSpec& spec) {
  const Fields param = spec.fields.message("concat_param");
  const int64_t axis = spec.axis(param, param.has("concat_dim") ? "concat_dim" : "axis", 1);
  Shape shape = spec.bottoms[0];
  for (size_t i = 1; i < spec.bottoms.size(); ++i) {
    Shape fitting = spec.bottoms[0];
    if (spec.bottoms[i].size() == fitting.size()) fitting[axis] = spec.bottoms[i][axis];
    spec.require_shape(i, fitting, spec.describe(0));
    shape[axis] += fitting[axis];
  }
  return {{shape}, [=](const Pass& pass) { return Tensors{at::cat(pass.in, axis)}; }};
}

Layer make_slice(const LayerSpec& spec) {
  const Fields param = spec.fields.message("slice_param");
  const int64_t axis = spec.axis(param, param.has("slice_dim") ? "slice_dim" : "axis", 1);
  const int64_t length = spec.bottoms[0][axis];
  const auto parts = static_cast<int64_t>(spec.top_count);
  Shape points = param.integers("slice_point");
  if (points.empty() && length % parts != 0)
    spec.refuse_shape(0, fmt::format("and {} can't be cut into {} equal parts", length, parts), "give slice_point");
  for (int64_t part = 1; !param.has("slice_point") && part < parts; ++part) points.push_back(part * length / parts);
  points = joined(joined({0}, points), {length});
  if (std::ssize(points) != parts + 1 || std::ranges::adjacent_find(points, std::greater_equal()) != points.end())
    param.refuse("slice_point", fmt::format("the slice points do not cut {} into {}", length, counted(parts, "top")),
                 "give one fewer than there are tops, rising, and inside the axis");
  Layer layer;
  Shape sizes;
  for (int64_t part = 0; part < parts; ++part) {
    layer.tops.emplace_back(spec.bottoms[0])[axis] = sizes.emplace_back(points[part + 1] - points[part]);
    if (axis == 1) layer.offsets.push_back(points[part] * count_of(part_of(spec.bottoms[0], 2)));
  }
  layer.forward = [=](const Pass& pass) { return pass.in[0].split_with_sizes(sizes, axis); };
  return layer;
}

Layer make_crop(const LayerSpec& spec) {
  const Fields param = spec.fields.message("crop_param");
  const int64_t first = spec.axis(param, "axis", 2);
  if (spec.bottoms[1].size() != spec.bottoms[0].size())
    spec.refuse_shape(1, "and " + spec.describe(0), "give both the same number of axes");
  const Shape sizes = part_of(spec.bottoms[1], first);
  Shape offsets = param.integers("offset");
  if (offsets.size() <= 1) offsets.assign(sizes.size(), param.integer("offset", 0));
  if (offsets.size() != sizes.size())
    param.refuse("offset", fmt::format("there are {} offsets, for {} cropped axes", offsets.size(), sizes.size()),
                 "give one, or one for each");
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (offsets[i] + sizes[i] > spec.bottoms[0][first + i])
      spec.refuse_shape(0, fmt::format("too small for a crop of {} at offset {}", shape_text(sizes), offsets[i]),
                        "lower the offset, or pad earlier");
  }
  return {{joined(part_of(spec.bottoms[0], 0, first), sizes)}, [=](const Pass& pass) {
            Tensor cropped = pass.in[0];
            for (int64_t i = 0; i < std::ssize(sizes); ++i) cropped = cropped.narrow(first + i, offsets[i], sizes[i]);
            return Tensors{cropped};
          }};
}

Layer make_tile(const LayerSpec& spec) {
  const Fields param = spec.fields.message("tile_param");
  const int64_t axis = spec.axis(param, "axis", 1);
  Shape shape = spec.bottoms[0];
  Shape repeats(shape.size(), 1);
  shape[axis] *= repeats[axis] = param.positive("tiles");
  return {{shape}, [=](const Pass& pass) { return Tensors{pass.in[0].repeat(repeats)}; }};
}

Layer make_parameter(const LayerSpec& spec) {
  const Shape shape = spec.fields.message("parameter_param").message("shape").integers("dim");
  return {{shape}, [](const Pass& pass) { return pass.blobs; }, {{"value", shape, constant_filler(0)}}};
}

Layer make_dummy_data(const LayerSpec& spec) {
  const Fields param = spec.fields.message("dummy_data_param");
  const auto for_top = [&](const char* name, const auto& values, size_t top) {
    if (values.size() != 1 && values.size() != spec.top_count)
      param.refuse(name,
                   fmt::format("there are {} of {}, for {}", values.size(), name,
                               counted(static_cast<int64_t>(spec.top_count), "top")),
                   "give one, or one for each");
    return values[std::min(top, values.size() - 1)];
  };
  std::vector<Shape> shapes(spec.top_count);
  std::vector<Filler> fillers(spec.top_count, constant_filler(0));
  for (size_t top = 0; top < spec.top_count; ++top) {
    if (param.has("data_filler"))
      fillers[top] = filler_from(for_top("data_filler", param.messages("data_filler"), top));
    if (!param.has("num")) {
      shapes[top] = for_top("shape", param.messages("shape"), top).integers("dim");
      continue;
    }
    for (const char* name : {"num", "channels", "height", "width"})
      shapes[top].push_back(for_top(name, param.integers(name), top));
  }
  return {shapes, [=](const Pass& pass) {
            Tensors tops;
            for (size_t top = 0; top < shapes.size(); ++top)
              tops.push_back(fillers[top]
                                 .fill(shapes[top], pass.rng().fork(top))
                                 .to(at::TensorOptions(pass.context.device), /*non_blocking=*/true));
            return tops;
          }};
}

}  // namespace

std::vector<LayerType> arrangement_layers() {
  return {
      {"Concat", make_concat, kOneOrMore, {}, kAnyPrecision},
      {"Crop", make_crop, {2, 2}, {}, kAnyPrecision},
      {"DummyData", make_dummy_data, {0, 0}, kOneOrMore},
      {"Flatten", make_flatten, {}, {}, kAnyPrecision},
      {"HDF5Output", make_hdf5_output, {2, 2}, {0, 0}, kAnyPrecision},
      {"Parameter", make_parameter, {0, 0}},
      {"Reshape", make_reshape, {}, {}, kAnyPrecision},
      {"Silence", make_silence, kOneOrMore, {0, 0}, kAnyPrecision},
      {"Slice", make_slice, {}, kOneOrMore, kAnyPrecision},
      {"Split", make_split, {}, kOneOrMore, kAnyPrecision},
      {"Tile", make_tile, {}, {}, kAnyPrecision},
  };
}

}  // namespace candor::caffe
