#include "nn/optimizer.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/_unique.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <map>
#include <utility>

namespace candor::nn {
namespace {

constexpr double kSecondBeta = 0.999;
constexpr double kEpsilon = 1e-8;

// libtorch's fused CPU kernels would copy a channels-last tensor and copy it back, so they are given its memory as a
// row.
Tensor flat(const Tensor& dense) { return dense.as_strided({dense.numel()}, {1}); }

// The fused kernels walk memory in order, so a gradient must be laid out as its parameter is.
Tensor gradient_of(const Tensor& parameter) {
  const Tensor& gradient = parameter.grad();
  if (gradient.is_contiguous(layout_for_rank(parameter.dim())))
    return gradient.as_strided(parameter.sizes(), parameter.strides());
  return at::empty_like(parameter).copy_(gradient);
}

}  // namespace

Optimizer::Optimizer(const OptimizerSpec& spec, NamedTensors parameters)
    : spec_(spec), parameters_(std::move(parameters)), updates_(at::zeros({}, at::kLong)) {
  const bool has_two = spec_.caffe ? spec_.caffe->has_two_histories() : spec_.kind != OptimizerSpec::Kind::Sgd;
  for (const NamedTensor& parameter : parameters_) {
    if (has_two || spec_.caffe || spec_.momentum != 0) momenta_.push_back(at::zeros_like(parameter.value));
    if (has_two) squares_.push_back(at::zeros_like(parameter.value));
    if (spec_.averaged_share > 0) counterparts_.push_back(at::zeros_like(parameter.value));
  }
}

Tensor Optimizer::gradient_norms(const UsedRows& used_rows) const {
  const at::NoGradGuard no_gradients;
  Tensors gradients;
  for (const auto& [name, value] : parameters_) {
    if (!value.grad().defined()) continue;
    Tensor gradient = gradient_of(value);
    // This is done only on the CPU, because unique() would synchronise with a GPU.
    if (const Tensor rows = find_tensor(used_rows, name); rows.defined() && rows.is_cpu())
      gradient = gradient.index_select(0, std::get<0>(at::_unique(rows)));
    gradients.push_back(flat(gradient));
  }
  TORCH_CHECK(!gradients.empty(), "no parameter has a gradient");
  if (!gradients.front().is_cpu()) return at::stack(at::_foreach_norm(gradients));
  // On the CPU a norm runs on one thread, and a dot product on all.
  for (Tensor& gradient : gradients) gradient = gradient.dot(gradient);
  return at::stack(gradients).sqrt();
}

void Optimizer::update_as_caffe(double rate, double scale) {
  const auto updates = updates_.item<int64_t>();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const auto& [name, value] = parameters_[i];
    const auto found = spec_.caffe->multipliers.find(name);
    const Multipliers own = found == spec_.caffe->multipliers.end() ? Multipliers() : found->second;
    apply_caffe_rule(*spec_.caffe,
                     {.value = flat(value),
                      .gradient = flat(value.grad().defined() ? gradient_of(value) : at::zeros_like(value)),
                      .history = flat(momenta_[i]),
                      .second_history = squares_.empty() ? Tensor() : flat(squares_[i]),
                      .gradient_scale = scale,
                      .rate = rate * own.rate,
                      .momentum = spec_.momentum,
                      .decay = spec_.weight_decay * own.decay,
                      .number = updates});
  }
}

void Optimizer::swap_averages() {
  const at::NoGradGuard no_gradients;
  for (size_t i = 0; i < counterparts_.size(); ++i) {
    const Tensor& value = parameters_[i].value;
    if (updates_.item<int64_t>() == 0) counterparts_[i].copy_(value);  // the weights may have been loaded since
    value.set_data(std::exchange(counterparts_[i], value.variable_data()));
  }
}

void Optimizer::update(double rate, double scale) {
  const at::NoGradGuard no_gradients;
  const auto earlier_updates = static_cast<double>(updates_.add_(1).item<int64_t>() - 1);
  if (spec_.caffe) {
    update_as_caffe(rate, scale);
  } else {
    std::map<double, std::vector<size_t>> groups;
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].value.grad().defined())
        groups[spec_.rate_scale ? spec_.rate_scale(parameters_[i].name) : 1].push_back(i);
    }
    for (const auto& [factor, group] : groups) update_group(group, rate * factor, scale);
  }
  clear_gradients();
  // Polynomial-decay averaging (Shamir and Zhang, 2013), which suits a run of any length.
  for (size_t i = 0; i < counterparts_.size(); ++i)
    counterparts_[i].lerp_(parameters_[i].value, 1 / (1 + (spec_.averaged_share * earlier_updates)));
}

void Optimizer::update_group(std::span<const size_t> group, double rate, double scale) {
  Tensors values;
  Tensors gradients;
  Tensors momenta;
  Tensors squares;
  for (const size_t i : group) {
    const Tensor& value = parameters_[i].value;
    values.push_back(flat(value));
    gradients.push_back(flat(gradient_of(value)));
    if (!momenta_.empty()) momenta.push_back(flat(momenta_[i]));
    if (!squares_.empty()) squares.push_back(flat(squares_[i]));
  }
  const auto scalar = [&](double number) { return at::full({}, number, values.front().options()); };
  const std::optional<Tensor> divisor = scale == 1 ? std::nullopt : std::optional(scalar(1 / scale));
  const auto updates = updates_.item<int64_t>();
  if (spec_.kind == OptimizerSpec::Kind::Sgd) {
    at::_fused_sgd_(values, gradients, momenta, spec_.weight_decay, spec_.momentum, rate, spec_.dampening,
                    spec_.nesterov, /*maximize=*/false, /*is_first_step=*/updates == 1, divisor);
  } else {
    const Tensors steps(values.size(), scalar(static_cast<double>(updates)));
    const auto adam = [&](auto&& kernel) {
      kernel(values, gradients, momenta, squares, at::TensorList(), steps, rate, spec_.momentum, kSecondBeta,
             spec_.weight_decay, kEpsilon, /*amsgrad=*/false, /*maximize=*/false, divisor, std::nullopt);
    };
    if (spec_.kind == OptimizerSpec::Kind::Adam) {
      adam(at::_ops::_fused_adam_::call);
    } else {
      adam(at::_ops::_fused_adamw_::call);
    }
  }
}

void Optimizer::clamp_gradients(double limit) {
  for (const auto& [name, value] : parameters_) {
    if (value.grad().defined()) value.grad().clamp_(-limit, limit);
  }
}

void Optimizer::clear_gradients() {
  for (NamedTensor& parameter : parameters_) parameter.value.mutable_grad().reset();
}

NamedTensors Optimizer::state() const {
  NamedTensors tensors = {{"updates", updates_}};
  for (size_t i = 0; i < momenta_.size(); ++i) tensors.push_back({"momentum/" + parameters_[i].name, momenta_[i]});
  for (size_t i = 0; i < squares_.size(); ++i) tensors.push_back({"square/" + parameters_[i].name, squares_[i]});
  for (size_t i = 0; i < counterparts_.size(); ++i) tensors.push_back({"raw/" + parameters_[i].name, counterparts_[i]});
  return tensors;
}

void Optimizer::restore(const NamedTensors& state) {
  for (const auto& [name, value] : this->state()) {
    if (const Tensor saved = find_tensor(state, name); saved.defined()) value.copy_(saved);
  }
}

}  // namespace candor::nn
