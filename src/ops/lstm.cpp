#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/flatten_dense_tensors.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/unflatten_dense_tensors.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "ops/kernels.h"
#include "ops/lstm_packed.h"
#include "ops/sequence_reference.h"

namespace candor::ops {
namespace {

enum Operands : std::uint8_t { kInput, kLengths, kState, kInputWeight, kRecurrentWeight, kBias };

Tensor lstm_formula(const Terms& in) {
  const Tensor& lengths = in[kLengths].value;
  const Tensors input_sums = (in[kInputWeight].times(in[kInput].value) + in[kBias].value).unbind(1);
  const Tensor is_token = within(lengths, std::ssize(input_sums)).unsqueeze(2);
  const auto longest = lengths.max().item<int64_t>();
  // The cell adds up many steps, so it is never kept in bf16.
  const at::ScalarType type = input_sums.front().scalar_type();
  Tensor output = in[kState].value.select(1, 0);
  Tensor cell = in[kState].value.select(1, 1).to(at::promote_types(type, at::kFloat));
  Tensors result(input_sums.size(), at::zeros_like(output));
  for (int64_t step = 0; step < longest; ++step) {
    const Tensor runs = is_token.select(1, step);
    const Tensors gates = (input_sums[step] + in[kRecurrentWeight].times(output)).chunk(4, 1);
    cell = at::where(runs, (gates[1].sigmoid() * cell) + (gates[0].sigmoid() * gates[2].tanh()), cell);
    output = at::where(runs, (gates[3].sigmoid() * cell.tanh()).to(type), output);
    result[step] = at::where(runs, output, 0);
  }
  result.insert(result.end(), {output, cell.to(type)});
  return at::stack(result, 1);
}

// cuDNN gives each sequence's last state only if they are packed, and those shapes change with every batch. So here the
// padding runs too, with one more input that shuts the input gate there and opens the forget gate: the cell stands
// still.
Tensor cudnn_lstm(const Tensors& in) {
  constexpr double kSaturating = 1e4;
  constexpr int64_t kMoreInputs = 8;  // keeps the rows aligned
  const int64_t width = in[kRecurrentWeight].size(1);
  const Tensor lengths = in[kLengths].unsqueeze(1);
  const Tensor steps = at::arange(in[kInput].size(1), lengths.options());
  const Tensor is_padding = steps.ge(lengths).unsqueeze(2);
  const Tensor input = at::cat(
      {in[kInput].to(at::kFloat).masked_fill(is_padding, 0), is_padding.expand({-1, -1, kMoreInputs}).to(at::kFloat)},
      2);
  const Tensor holds = at::zeros({4, width, kMoreInputs}, input.options());
  holds[0].fill_(-kSaturating);
  holds[1].fill_(kSaturating);
  // cuDNN takes its weights from one buffer, and libtorch warns if it must gather them.
  Tensors weights = {at::cat({in[kInputWeight], holds.flatten(0, 1)}, 1), in[kRecurrentWeight], in[kBias],
                     at::zeros_like(in[kBias])};
  weights = at::unflatten_dense_tensors(at::flatten_dense_tensors(weights), weights);
  const Tensor start = in[kState].to(at::kFloat).transpose(0, 1).contiguous();
  const auto [outputs, after_padding, cell] =
      at::lstm(input, start.split(1), weights, /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0,
               /*train=*/at::GradMode::is_enabled(), /*bidirectional=*/false, /*batch_first=*/true);
  const Tensor last = (outputs * steps.eq(lengths - 1).unsqueeze(2)).sum(1, true);
  return at::cat({outputs.masked_fill(is_padding, 0),
                  at::where(lengths.gt(0).unsqueeze(2), last, start[0].unsqueeze(1)), cell.transpose(0, 1)},
                 1)
      .to(in[kInput].scalar_type());
}

Tensor library_lstm(const Shape& /*settings*/, const Tensors& in) {
  if (!in[kInput].is_cpu()) return cudnn_lstm(in);
  return packed_lstm(in[kInput], in[kLengths], in[kState], {in[kInputWeight], in[kRecurrentWeight], in[kBias]});
}

void constrain_lstm(Tensors& in, Rng rng) {
  draw_integers(in[kLengths], 1, in[kInput].size(1), rng);
  scale_by_inputs(in[kInputWeight]);
  scale_by_inputs(in[kRecurrentWeight]);
}

const Kernel kLstm = with_formula<lstm_formula>(
    {.name = "LSTM",
     .operand_names = {"input", "lengths", "state", "input weight", "recurrent weight", "bias"},
     .library = library_lstm,
     .constrain = constrain_lstm,
     .slow_in_emulated_bf16 = true,
     .cancellation_scale = 0.05});

}  // namespace

LstmResult lstm(const Site& site, const Tensor& input, const Tensor& lengths, const Tensor& state,
                const LstmParameters& parameters) {
  const Tensor result = site.kernels.run(kLstm, {},
                                         {input.contiguous(), lengths, state.contiguous(), parameters.input_weight,
                                          parameters.recurrent_weight, parameters.bias},
                                         site.layer);
  const Tensors parts = result.split_with_sizes({input.size(1), 2}, 1);
  return {parts[0], parts[1]};
}

}  // namespace candor::ops
