#include "nn/caffe_rules.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/full.h>

#include <cfloat>
#include <cmath>

namespace candor::nn {

void apply_caffe_rule(const CaffeRule& rule, const CaffeUpdate& update) {
  using enum CaffeRule::Kind;
  const auto& [value, gradient, history, second, scale, rate, momentum, decay, number] = update;
  if (rule.kind == Sgd && momentum > 0 && !rule.decays_by_sign) {
    // libtorch's fused SGD does this in one pass, if the gradient and the decay are scaled by the learning rate. Its
    // dampening can't do the scaling, because the CUDA kernel takes that as a float, in which 1 - 1e-8 is 1.
    const double divisor = 1 / (scale * rate);
    at::_fused_sgd_({value}, {gradient}, {history}, decay * rate, momentum, /*lr=*/1.0, /*dampening=*/0, false, false,
                    false, at::full({}, std::abs(divisor) < FLT_MAX ? divisor : INFINITY, value.options()));
    return;
  }
  if (scale != 1) gradient.mul_(scale);
  if (decay != 0) gradient.add_(rule.decays_by_sign ? value.sign() : value, decay);
  const auto add_squares = [](const Tensor& sums, const Tensor& terms, double kept) {
    return sums.mul_(kept).addcmul_(terms, terms, 1 - kept);
  };
  switch (rule.kind) {
    case Sgd:
      value.sub_(history.mul_(momentum).add_(gradient, rate));
      break;
    case Nesterov:
      history.mul_(momentum).add_(gradient, rate);
      value.sub_(gradient.mul_(rate).add_(history, momentum));
      break;
    case AdaGrad:
      value.addcdiv_(gradient, history.addcmul_(gradient, gradient).sqrt().add_(rule.delta), -rate);
      break;
    case RmsProp:
      value.addcdiv_(gradient, add_squares(history, gradient, rule.square_decay).sqrt().add_(rule.delta), -rate);
      break;
    case AdaDelta:
      gradient.mul_(((second + rule.delta) / (add_squares(history, gradient, momentum) + rule.delta)).sqrt_());
      add_squares(second, gradient, momentum);
      value.sub_(gradient, rate);
      break;
    case Adam:
      history.mul_(momentum).add_(gradient, 1 - momentum);
      value.addcdiv_(history, add_squares(second, gradient, rule.square_decay).sqrt().add_(rule.delta),
                     -rate * std::sqrt(1 - std::pow(rule.square_decay, number)) / (1 - std::pow(momentum, number)));
      break;
  }
}

}  // namespace candor::nn
