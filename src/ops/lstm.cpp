#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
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

// libtorch's own LSTM gives a last state only for packed sequences, whose shapes change with every batch.
Tensor library_lstm(const Shape& /*settings*/, const Tensors& in) {
  if (in[kInput].is_cpu())
    return packed_lstm(in[kInput], in[kLengths], in[kState], {in[kInputWeight], in[kRecurrentWeight], in[kBias]});
  Tensors narrowed = in;
  for (const Operands i : {kInputWeight, kRecurrentWeight, kBias}) narrowed[i] = in[i].to(in[kInput].scalar_type());
  return evaluate_formula(lstm_formula, narrowed);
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
