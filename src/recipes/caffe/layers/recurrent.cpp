// LSTM and RNN, on [steps, streams, ...]. The second bottom is 0 where a stream starts a new sequence.
#include <ATen/ops/linear.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include "recipes/caffe/layers/registry.h"

namespace candor::caffe {
namespace {

struct Recurrence {
  bool is_lstm = true;
  bool has_static_input = false;
  bool exposes_state = false;
  int64_t streams = 0;
  int64_t width = 0;

  [[nodiscard]] int64_t states() const { return is_lstm ? 2 : 1; }

  // Returns the initial hidden state, and for an LSTM the cell state. No gradient flows into them.
  [[nodiscard]] Tensors first_state(const Pass& pass) const {
    if (exposes_state) return at::stack(Tensors(pass.in.end() - states(), pass.in.end())).squeeze(1).detach().unbind();
    const Shape shape = {states(), streams, width};
    return (pass.state.defined() && pass.state.numel() == count_of(shape) ? pass.state.view(shape).clone()
                                                                          : at::zeros(shape, pass.in[0].options()))
        .unbind();
  }

  Tensors operator()(const Pass& pass) const {
    const size_t recurrent = has_static_input ? 3 : 2;
    Tensor inputs = at::linear(pass.in[0].unsqueeze(-1).flatten(2), pass.blobs[0], pass.blobs[1]);
    if (has_static_input) inputs = inputs + at::linear(pass.in[2].reshape({streams, -1}), pass.blobs[2]);
    Tensors state = first_state(pass);
    Tensors outputs;
    for (const Tensor& input : inputs.unbind()) {
      const Tensor goes_on = pass.in[1].detach()[std::ssize(outputs)].unsqueeze(1);
      const Tensor sums = input + at::linear(state[0] * goes_on, pass.blobs[recurrent]);
      if (is_lstm) {
        const Tensors gates = sums.chunk(4, 1);  // input, forget, output, candidate
        state[1] = (goes_on * gates[1].sigmoid() * state[1]) + (gates[0].sigmoid() * gates[3].tanh());
        state[0] = gates[2].sigmoid() * state[1].tanh();
      } else {
        state[0] = sums.tanh();
      }
      outputs.push_back(state[0]);
    }
    Tensors tops = {at::stack(outputs)};
    if (!is_lstm) tops[0] = at::linear(tops[0], pass.blobs[recurrent + 1], pass.blobs[recurrent + 2]).tanh();
    for (size_t i = 0; exposes_state && i < state.size(); ++i) tops.push_back(state[i].detach().unsqueeze(0));
    if (!exposes_state) pass.state = at::stack(state).detach().flatten();
    return tops;
  }
};

Layer make_recurrent(const LayerSpec& spec) {
  const Fields param = spec.fields.message("recurrent_param");
  spec.require_axes(0, 2);
  const Shape steps = part_of(spec.bottoms[0], 0, 2);
  spec.require_shape(1, steps, spec.describe(0));
  Recurrence rule{.is_lstm = spec.type == "LSTM",
                  .exposes_state = param.is_on("expose_hidden"),
                  .streams = steps[1],
                  .width = param.positive("num_output")};
  const auto exposed = static_cast<size_t>(rule.exposes_state ? rule.states() : 0);
  rule.has_static_input = spec.bottoms.size() == 3 + exposed;
  if (spec.top_count != 1 + exposed || (!rule.has_static_input && spec.bottoms.size() != 2 + exposed))
    spec.fields.refuse("type",
                       fmt::format("this layer takes {} or {} bottoms, and has {}", 2 + exposed, 3 + exposed,
                                   counted(static_cast<int64_t>(1 + exposed), "top")),
                       "see that they agree with expose_hidden");

  const int64_t gates = rule.is_lstm ? 4 * rule.width : rule.width;
  const Filler weights = filler_from(param.message("weight_filler"));
  const Filler biases = filler_from(param.message("bias_filler"));
  Layer layer{.tops = {joined(steps, {rule.width})},
              .forward = rule,
              .blobs = {{"weight", {gates, count_of(part_of(spec.bottoms[0], 2))}, weights}, {"bias", {gates}, biases}},
              .state_size = rule.exposes_state ? 0 : rule.states() * rule.streams * rule.width};
  if (rule.has_static_input) {
    spec.require_shape(2, joined({rule.streams}, part_of(spec.bottoms[2], 1)), spec.describe(0));
    layer.blobs.push_back({"static_weight", {gates, count_of(part_of(spec.bottoms[2], 1))}, weights});
  }
  layer.blobs.push_back({"recurrent_weight", {gates, rule.width}, weights});
  if (!rule.is_lstm)
    layer.blobs.insert(layer.blobs.end(),
                       {{"output_weight", {gates, gates}, weights}, {"output_bias", {gates}, biases}});
  for (size_t i = spec.bottoms.size() - exposed; i < spec.bottoms.size(); ++i)
    spec.require_shape(i, layer.tops.emplace_back(Shape{1, rule.streams, rule.width}), "it is the first state");
  return layer;
}

}  // namespace

std::vector<LayerType> recurrent_layers() {
  return {{"LSTM", make_recurrent, {2, 5}, {1, 3}}, {"RNN", make_recurrent, {2, 4}, {1, 2}}};
}

}  // namespace candor::caffe
