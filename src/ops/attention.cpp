#include <ATen/TensorOperators.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include <cmath>

#include "ops/kernels.h"
#include "ops/sequence.h"
#include "ops/sequence_reference.h"

namespace candor::ops {
namespace {

double root_of_width(const Tensor& batch) { return std::sqrt(static_cast<double>(batch.size(2))); }

Tensor attention_formula(const Terms& in) {
  const Tensor& memory = in[1].value;
  const Tensor is_token = within(in[2].value, memory.size(1)).unsqueeze(2);
  Tensors means;
  for (const Tensor& query : in[0].value.split(1, 1)) {
    const Tensor scores = at::where(is_token, (memory * query).sum(2, true) / root_of_width(memory), -INFINITY);
    const Tensor weights = (scores - scores.detach().amax(1, true)).exp();
    means.push_back((memory * (weights / weights.sum(1, true))).sum(1));
  }
  return at::stack(means, 1);
}

// Runs in fp32, since these matrix products are too small to gain from bf16.
Tensor library_attention(const Shape& /*settings*/, const Tensors& in) {
  const Tensor memory = in[1].to(at::kFloat);
  const Tensor scores = in[0].to(at::kFloat).bmm(memory.transpose(1, 2)) / root_of_width(memory);
  const Tensor is_token = within(in[2], memory.size(1)).unsqueeze(1);
  return at::where(is_token, scores, -INFINITY).softmax(2).bmm(memory).to(in[0].scalar_type());
}

const Kernel kAttention = with_formula<attention_formula>(
    {.name = "attention",
     .operand_names = {"queries", "memory", "lengths"},
     .library = library_attention,
     .constrain = [](Tensors& in, Rng rng) { draw_integers(in[2], 1, in[1].size(1), rng); },
     .cancellation_scale = 0.05});

}  // namespace

Tensor attention(const Site& site, const Tensor& queries, const Tensor& memory, const Tensor& lengths) {
  return site.kernels.run(kAttention, {}, {queries.contiguous(), memory.contiguous(), lengths}, site.layer);
}

}  // namespace candor::ops
