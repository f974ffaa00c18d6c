#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>

#include "ops/encoder.h"
#include "ops/kernels.h"
#include "ops/product.h"
#include "ops/row_softmax.h"

namespace candor::ops {
namespace {

// One head of one sample. On the CPU a thread takes a whole head, whose scores then stay in its cache.
struct AttentionHead {
  int64_t sample = 0;
  int64_t first = 0;
  int64_t width = 0;
  bool in_bf16 = false;

  [[nodiscard]] float scale() const { return 1 / std::sqrt(static_cast<float>(width)); }
  // Returns the head's [tokens, width] of a tensor of all heads.
  [[nodiscard]] Tensor of(const Tensor& all) const { return all[sample].narrow(1, first, width); }
  // libtorch vectorises a cast only between contiguous tensors.
  [[nodiscard]] Tensor read(const Tensor& all) const { return in_bf16 ? of(all).contiguous().to(at::kFloat) : of(all); }
  void write(const Tensor& all, const Tensor& values) const { of(all).copy_(values.to(all.scalar_type())); }
  [[nodiscard]] Tensor times(const Tensor& left, const Tensor& right) const { return product(left, right, in_bf16); }

  [[nodiscard]] Tensor probabilities(const Tensor& queries, const Tensor& keys) const {
    const Tensor scores = times(queries, keys.t());
    softmax_rows(scores.data_ptr<float>(), scores.size(0), scores.size(1), scale());
    return scores;
  }
};

template <class Work>
void for_each_head(const Tensor& queries, int64_t heads, const Work& work) {
  const int64_t width = queries.size(2) / heads;
  at::parallel_for(0, queries.size(0) * heads, 1, [&](int64_t begin, int64_t end) {
    // Autograd would count the versions of the tensors that all threads write to.
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    for (int64_t index = begin; index < end; ++index)
      work(AttentionHead{index / heads, index % heads * width, width, queries.scalar_type() == at::kBFloat16});
  });
}

// The backward pass computes the probabilities again, so that memory grows with the tokens and not with their square.
struct SelfAttention : torch::autograd::Function<SelfAttention> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& queries, const Tensor& keys,
                        const Tensor& values, int64_t heads) {
    context->save_for_backward({queries, keys, values});
    context->saved_data["heads"] = heads;
    Tensor output = at::empty_like(values);
    for_each_head(queries, heads, [&](const AttentionHead& head) {
      head.write(output, head.times(head.probabilities(head.read(queries), head.read(keys)), head.read(values)));
    });
    return output;
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Tensors saved = context->get_saved_variables();
    const Tensor of_outputs = gradients[0].contiguous();
    Tensors results = {at::empty_like(saved[0]), at::empty_like(saved[1]), at::empty_like(saved[2]), Tensor()};
    for_each_head(saved[0], context->saved_data["heads"].toInt(), [&](const AttentionHead& head) {
      const Tensor queries = head.read(saved[0]);
      const Tensor keys = head.read(saved[1]);
      const Tensor of_output = head.read(of_outputs);
      const Tensor probabilities = head.probabilities(queries, keys);
      const Tensor of_scores = head.times(of_output, head.read(saved[2]).t());
      softmax_rows_backward(probabilities.const_data_ptr<float>(), of_scores.data_ptr<float>(), of_scores.size(0),
                            of_scores.size(1), head.scale());
      head.write(results[0], head.times(of_scores, keys));
      head.write(results[1], head.times(of_scores.t(), queries));
      head.write(results[2], head.times(probabilities.t(), of_output));
    });
    return results;
  }
};

// libtorch's fused attention is not used: on a GPU its gradient is not deterministic, which an exact resume needs.
Tensor library_self_attention(const Shape& settings, const Tensors& in) {
  const auto by_head = [&](const Tensor& all) { return all.unflatten(2, {settings[0], -1}).transpose(1, 2); };
  const Tensor queries = by_head(in[0]);
  const Tensor scores = (queries / std::sqrt(static_cast<double>(queries.size(3)))).matmul(by_head(in[1]).mT());
  return scores.softmax(3).matmul(by_head(in[2])).transpose(1, 2).flatten(2);
}

Tensor plain_self_attention(const Shape& settings, const Tensors& in) {
  const auto by_head = [&](const Tensor& sample) { return sample.unflatten(1, {settings[0], -1}).transpose(0, 1); };
  const Tensors queries = in[0].unbind();
  const Tensors keys = in[1].unbind();
  const Tensors values = in[2].unbind();
  Tensors outputs;
  for (size_t i = 0; i < queries.size(); ++i) {
    const Tensor heads = by_head(queries[i]);
    const Tensor scores = heads.bmm(by_head(keys[i]).mT()) / std::sqrt(static_cast<double>(heads.size(2)));
    const Tensor powers = (scores - scores.detach().amax(2, true)).exp();
    outputs.push_back((powers.bmm(by_head(values[i])) / powers.sum(2, true)).transpose(0, 1).flatten(1));
  }
  return at::stack(outputs);
}

const Kernel kSelfAttention{
    .name = "self-attention",
    .operand_names = {"queries", "keys", "values"},
    .library = library_self_attention,
    .plain = plain_self_attention,
    .own = [](const Shape& settings,
              const Tensors& in) { return SelfAttention::apply(in[0], in[1], in[2], settings[0]); },
    .prefers_own = [](const Call& call, bool) { return call.device.is_cpu(); },
    .cancellation_scale = 0.02};

}  // namespace

Tensor self_attention(const Site& site, const Tensor& queries, const Tensor& keys, const Tensor& values,
                      int64_t heads) {
  return site.kernels.run(kSelfAttention, {heads}, {queries.contiguous(), keys.contiguous(), values.contiguous()},
                          site.layer);
}

}  // namespace candor::ops
