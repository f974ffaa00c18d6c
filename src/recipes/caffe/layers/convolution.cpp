#include <ATen/ops/stack.h>

#include "ops/pixelwise.h"
#include "recipes/caffe/layers/registry.h"
#include "recipes/caffe/layers/windows.h"

namespace candor::caffe {
namespace {

// A convolution's shapes. All axes before the channel axis count as the batch.
struct Geometry {
  Shape batch;
  int64_t channels = 0;
  Shape map;
  Shape output;
  ops::Window window;

  [[nodiscard]] Tensor as_map(const Tensor& blob) const {
    return batch.size() == 1 ? blob : blob.reshape(joined({count_of(batch), channels}, map));
  }
  [[nodiscard]] Shape top(int64_t outputs) const { return joined(joined(batch, {outputs}), output); }
};

Geometry read_geometry(const LayerSpec& spec, const Fields& param) {
  const Shape& input = spec.bottoms[0];
  const int64_t axis = spec.axis(param, "axis", 1);
  Geometry geometry{part_of(input, 0, axis), input[axis], part_of(input, axis + 1)};
  const ops::Window& window = geometry.window = read_dilated_window(spec, param, geometry.map);
  for (size_t i = 0; i < geometry.map.size(); ++i) {
    const int64_t room = geometry.map[i] + (2 * window.padding[i]) - window.span(i);
    geometry.output.push_back(spec.type == "Deconvolution" ? (window.stride[i] * (geometry.map[i] - 1)) +
                                                                 window.span(i) - (2 * window.padding[i])
                              : room < 0                   ? 0
                                                           : (room / window.stride[i]) + 1);
  }
  require_output(spec, param, window, geometry.map, geometry.output);
  return geometry;
}

// Adds the bias and any fused ReLU. A needless view would hide from the engine that the result is the layer output.
Tensor with_bias(const Pass& pass, Tensor map, const Shape& shape) {
  if (pass.blobs.size() > 1)
    map = pass.rectifies ? ops::add_bias_relu(pass.site(), map, pass.blobs[1])
                         : ops::add_bias(pass.site(), map, pass.blobs[1]);
  if (pass.blobs.size() == 1 && pass.rectifies) map = ops::relu(pass.site(), map);
  return map.sizes() == at::IntArrayRef(shape) ? map : map.reshape(shape);
}

Layer make_convolution(const LayerSpec& spec) {
  if (spec.top_count != spec.bottoms.size())
    spec.fields.refuse("top", "the layer needs one top for each bottom", "add or remove a top");
  for (size_t i = 1; i < spec.bottoms.size(); ++i) spec.require_shape(i, spec.bottoms[0], spec.describe(0));
  const Fields param = spec.fields.message("convolution_param");
  const int64_t outputs = param.positive("num_output");
  const int64_t groups = param.positive("group", 1);
  const Geometry geometry = read_geometry(spec, param);
  if (outputs % groups != 0 || geometry.channels % groups != 0)
    param.refuse("group",
                 fmt::format("{} groups do not divide {} inputs and {} outputs", groups, geometry.channels, outputs),
                 "use a divisor of both");
  const bool is_transposed = spec.type == "Deconvolution";
  const Shape weight =
      is_transposed ? Shape{geometry.channels, outputs / groups} : Shape{outputs, geometry.channels / groups};
  return {.tops = std::vector(spec.top_count, geometry.top(outputs)),
          .forward =
              [=](const Pass& pass) {
                const ops::Window& window = geometry.window;
                Tensors tops;
                for (const Tensor& blob : pass.in) {
                  const Tensor map = geometry.as_map(blob).to(pass.context.precision);
                  tops.push_back(with_bias(
                      pass,
                      is_transposed ? ops::transposed_convolution(pass.site(), map, pass.blobs[0], window, groups)
                                    : ops::convolution(pass.site(), map, pass.blobs[0], window.stride, window.padding,
                                                       groups, window.dilation),
                      geometry.top(outputs)));
                }
                return tops;
              },
          .blobs = weight_and_bias(param, joined(weight, geometry.window.size), outputs),
          .part = spec.top_count == 1 ? Layer::Part::Product : Layer::Part::None};
}

Layer make_im2col(const LayerSpec& spec) {
  const Geometry geometry = read_geometry(spec, spec.fields.message("convolution_param"));
  const Shape shape = geometry.top(geometry.channels * count_of(geometry.window.size));
  return {{shape}, [=](const Pass& pass) {
            Tensors taps;
            geometry.window.for_each_tap(geometry.window.pad(geometry.as_map(pass.in[0]), 0),
                                         [&](int64_t, const Tensor& seen) { taps.push_back(seen); });
            return Tensors{at::stack(taps, 2).reshape(shape)};
          }};
}

Layer make_inner_product(const LayerSpec& spec) {
  const Fields param = spec.fields.message("inner_product_param");
  const int64_t outputs = param.positive("num_output");
  // A blob with one axis, such as a label, is one input for each sample.
  const int64_t axis = spec.bottoms[0].size() == 1 && !param.has("axis") ? 1 : spec.axis(param, "axis", 1);
  const int64_t inputs = count_of(part_of(spec.bottoms[0], axis));
  const bool is_transposed = param.is_on("transpose");
  const Shape shape = joined(part_of(spec.bottoms[0], 0, axis), {outputs});
  return {
      .tops = {shape},
      .forward =
          [=](const Pass& pass) {
            const Tensor rows = pass.in[0].reshape({-1, inputs}).to(pass.context.precision);
            return Tensors{with_bias(
                pass, ops::convolution(pass.site(), rows, is_transposed ? pass.blobs[0].t() : pass.blobs[0], {}, {}),
                shape)};
          },
      .blobs = weight_and_bias(param, is_transposed ? Shape{inputs, outputs} : Shape{outputs, inputs}, outputs),
      .part = Layer::Part::Product};
}

}  // namespace

std::vector<LayerType> convolution_layers() {
  return {
      {"Convolution", make_convolution, kOneOrMore, kOneOrMore, kAnyPrecision},
      {"Deconvolution", make_convolution, kOneOrMore, kOneOrMore, kAnyPrecision},
      {"Im2col", make_im2col},
      {"InnerProduct", make_inner_product, {}, {}, kAnyPrecision},
      {"NdConvolution", make_convolution, kOneOrMore, kOneOrMore, kAnyPrecision},
  };
}

}  // namespace candor::caffe
