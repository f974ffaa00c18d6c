#include "tasks/detect/rfcn/network.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include "ops/random.h"
#include "ops/rows.h"

namespace candor::detect::rfcn {
namespace {

struct NewLayer {
  NewLayer(nn::Parameters& parameters, const std::string& name, const Shape& shape)
      : weight(&parameters.declare({.name = name + ".weight",
                                    .shape = shape,
                                    .initial_value = [=](Rng rng) { return ops::random_normal(shape, 0.01, rng); }})),
        bias(&nn::constant(parameters, name + ".bias", shape[0], 0, false)) {}

  const nn::Parameter* weight;
  const nn::Parameter* bias;
};

Tensor hidden_map(const std::string& name, const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const nn::StepContext& context) {
  const ops::Site site = context.at(name);
  const Tensor map = ops::convolution(site, input, weight, {1, 1}, Shape(2, weight.size(2) / 2));
  return context.tap(name, ops::add_bias_relu(site, map, bias));
}

nn::Layer hidden_layer(const std::string& name, const NewLayer& layer) {
  return nn::primitive(name, [=](const Tensor& input, const nn::StepContext& context) {
    return hidden_map(name, input, layer.weight->value, layer.bias->value, context);
  });
}

// Returns the 3x3 window around each place as the channels of one pixel, in [N, 9 * C, 1, count].
Tensor windows_at(const Tensor& map, const Tensor& places) {
  const Tensor padded = at::constant_pad_nd(map.movedim(1, 3), {0, 0, 1, 1, 1, 1});
  const Tensor steps = at::arange(3, places.options());
  const Tensor images = at::arange(map.size(0), places.options()).unsqueeze(1);
  const Tensor corners = (((images * padded.size(1)) + places.select(2, 0)) * padded.size(2)) + places.select(2, 1);
  const Tensor pixels = corners.unsqueeze(2) + ((steps.unsqueeze(1) * padded.size(2)) + steps).flatten();
  return ops::rows_at(padded.flatten(0, 2), pixels).flatten(2).unsqueeze(1).movedim(3, 1);
}

// Fuses two 1x1 convolutions. `join` takes their weights or biases, with a row for each output.
nn::Layer output_layer(const std::string& name, const NewLayer& scores, const NewLayer& deltas,
                       Tensor (*join)(const Tensor& scores, const Tensor& deltas)) {
  return nn::primitive(name, [=](const Tensor& input, const nn::StepContext& context) {
    const Tensor weight = join(scores.weight->value.flatten(1), deltas.weight->value.flatten(1));
    const Tensor bias = join(scores.bias->value.unsqueeze(1), deltas.bias->value.unsqueeze(1));
    const ops::Site site = context.at(name);
    const Tensor map = ops::convolution(site, input, weight.unsqueeze(2).unsqueeze(3), {1, 1}, {0, 0});
    return context.tap(name, ops::add_bias(site, map.to(at::kFloat), bias.flatten()));
  });
}

Tensor join_by_anchor(const Tensor& scores, const Tensor& deltas) {
  return at::cat({scores.unflatten(0, {2, -1}).transpose(0, 1), deltas.unflatten(0, {-1, 4})}, 1).flatten(0, 1);
}

// The background's deltas are never used.
Tensor join_by_bin(const Tensor& scores, const Tensor& deltas) {
  constexpr int64_t kCount = kBins * kBins;
  return at::cat({scores, deltas.slice(0, 4 * kCount)}).unflatten(0, {-1, kCount}).transpose(0, 1).flatten(0, 1);
}

models::ResNetSpec resnet_of(const Spec& spec) {
  const Depth& depth = *std::ranges::find(kDepths, spec.depth, &Depth::layers);
  return {.stem = {.axes = 2, .outputs = spec.width, .rounds_up = spec.is_caffe, .folds_norms = spec.folds_norms},
          .blocks = {depth.blocks[0], depth.blocks[1], depth.blocks[2], spec.has_head ? depth.blocks[3] : 0},
          .widths = {spec.width, 2 * spec.width, 4 * spec.width, 8 * spec.width},
          .expansion = depth.has_bottlenecks ? 4 : 1,
          .bottleneck = depth.has_bottlenecks,
          .strides_first = spec.is_caffe,
          .dilates_last_stage = true};
}

}  // namespace

Network::Network(nn::Parameters& parameters, const Spec& spec) {
  const models::ResNetSpec body = resnet_of(spec);
  const models::Backbone backbone = models::resnet(parameters, body);
  trunk = backbone.up_to(3);
  last_stage = backbone.stages.back();
  if (spec.has_rpn) {
    const int64_t width = 8 * spec.width;
    const NewLayer hidden(parameters, "rpn_conv", {width, backbone.channels[2], 3, 3});
    const NewLayer scores(parameters, "rpn_cls_score", {2 * spec.anchor_count(), width, 1, 1});
    const NewLayer deltas(parameters, "rpn_bbox_pred", {4 * spec.anchor_count(), width, 1, 1});
    rpn = nn::sequence({hidden_layer("rpn_conv", hidden), output_layer("rpn", scores, deltas, join_by_anchor)});
    const nn::Layer output = output_layer("rpn_at_anchors", scores, deltas, join_by_anchor);
    rpn_at = [=](const Tensor& features, const Tensor& places, const nn::StepContext& context) {
      const Tensor weight = hidden.weight->value.movedim(1, 3).reshape({width, 1, 1, -1}).movedim(3, 1);
      return output(
          hidden_map("rpn_conv_at_anchors", windows_at(features, places), weight, hidden.bias->value, context),
          context);
    };
  }
  if (spec.has_head) {
    const int64_t width = 16 * spec.width;
    const int64_t maps = kBins * kBins * (spec.class_count() + 1);
    const NewLayer hidden(parameters, "conv_new_1", {width, backbone.channels.back(), 1, 1});
    const NewLayer scores(parameters, "rfcn_cls", {maps, width, 1, 1});
    const NewLayer deltas(parameters, "rfcn_bbox", {4 * (spec.is_class_aware ? maps : 2 * kBins * kBins), width, 1, 1});
    head = nn::sequence(
        {last_stage, hidden_layer("conv_new_1", hidden), output_layer("rfcn", scores, deltas, join_by_bin)});
  }
}

}  // namespace candor::detect::rfcn
