#include "ops/moments.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/addcmul.h>
#include <ATen/ops/batch_norm_update_stats.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/kernels.h"

namespace candor::ops {
namespace {

Tensor positions_by_channels(const Tensor& map) { return map.movedim(1, -1).reshape({-1, map.size(1)}); }

// Unlike its elementary form, this keeps no map for the backward pass but the input.
struct ChannelMoments : torch::autograd::Function<ChannelMoments> {
  static Tensor forward(torch::autograd::AutogradContext* context, const Tensor& map) {
    const Tensor unused = at::zeros({2, map.size(1)}, map.options().dtype(at::kFloat));  // makes the results fp32
    const auto [mean, variance] = at::batch_norm_update_stats(positions_by_channels(map), unused[0], unused[1], 0);
    context->save_for_backward({map});
    context->saved_data["mean"] = mean;
    return at::stack({mean, variance});
  }

  static Tensors backward(torch::autograd::AutogradContext* context, const Tensors& gradients) {
    const Tensor map = context->get_saved_variables()[0];
    const Tensor each = gradients[0] * (static_cast<double>(map.size(1)) / static_cast<double>(map.numel()));
    const Tensor slope = 2 * each[1];
    const Tensor level = each[0] - (slope * context->saved_data["mean"].toTensor());
    return {at::addcmul(level, map.movedim(1, -1), slope).to(map.scalar_type()).movedim(-1, 1)};
  }
};

Tensor library_moments(const Shape& /*settings*/, const Tensors& in) { return ChannelMoments::apply(in[0]); }

Tensor plain_moments(const Shape& /*settings*/, const Tensors& in) {
  const Tensor rows = positions_by_channels(in[0]);
  const Tensor mean = rows.mean(0);
  return at::stack({mean, (rows - mean).square().mean(0)});
}

const Kernel kChannelMoments{.name = "channel moments",
                             .operand_names = {"input"},
                             .library = library_moments,
                             .plain = plain_moments,
                             .channels_are_independent = true};

}  // namespace

Tensor channel_moments(const Site& site, const Tensor& input) {
  return site.kernels.run(kChannelMoments, {}, {channels_last(input)}, site.layer).to(at::kFloat);
}

}  // namespace candor::ops
