#include "guard/optimizer_log.h"

#include <fmt/format.h>

#include <bit>

#include "diag/phrases.h"
#include "guard/settings.h"

namespace candor::guard {
namespace {

constexpr int64_t kUnclearedSteps = 3;
constexpr int64_t kStalledSteps = 8;
constexpr int64_t kCleared = INT32_MIN;

bool is_all_zero(const at::Tensor& tensor) { return !tensor.any().item<bool>(); }

}  // namespace

at::Tensor checksum_of(const at::Tensor& tensor) {
  return tensor.is_floating_point() ? tensor.abs().sum(at::kDouble) : tensor.abs().sum();
}

OptimizerLog::OptimizerLog(const std::vector<at::Tensor>& parameters) {
  for (const at::Tensor& parameter : parameters) {
    parameters_.emplace_back(parameter);
    checksums_.push_back(checksum_of(parameter));
  }
}

bool OptimizerLog::is_for(const std::vector<at::Tensor>& parameters) const {
  return parameters.size() == parameters_.size() && parameters_[0].is(parameters[0]);
}

bool OptimizerLog::is_gone() const { return parameters_.empty() || !parameters_[0].lock().defined(); }

bool OptimizerLog::has_parameter(int64_t elements, int64_t version) const {
  return std::ranges::any_of(parameters_, [&](const WeakTensor& weak) {
    const at::Tensor parameter = weak.lock();
    return parameter.defined() && parameter.numel() == elements && parameter._version() == version;
  });
}

void OptimizerLog::before_backward() {
  if (passes_on_old_gradient_ < 0 || thread_ != std::this_thread::get_id()) return;
  const at::Tensor witness = witness_.lock();
  const bool is_old =
      witness.defined() && is_plain(witness.grad()) && gradient_.is(witness.grad()) && !is_all_zero(witness.grad());
  passes_on_old_gradient_ = is_old ? passes_on_old_gradient_ + 1 : kCleared;
}

void OptimizerLog::before_step(const std::vector<at::Tensor>& parameters, const Site& site, int64_t optimizer,
                               bool may_skip) {
  ++steps_;
  site_ = site;
  thread_ = std::this_thread::get_id();
  const bool is_due = steps_ > 1 && std::has_single_bit(static_cast<uint64_t>(steps_ - 1));
  if (!checksums_.empty() && !may_skip && (is_due || stalled_)) check_progress(parameters, optimizer);
  check_cleared(parameters);
}

void OptimizerLog::check_cleared(const std::vector<at::Tensor>& parameters) {
  at::Tensor witness = witness_.lock();
  const bool is_carried = passes_on_old_gradient_ > 0 && witness.defined() && gradient_.is(witness.grad());
  uncleared_steps_ = is_carried ? uncleared_steps_ + 1 : 0;
  if (!witness.defined() || !witness.grad().defined()) {
    // The last is the nearest to the loss, and the least likely to have a gradient of zero.
    const auto last = std::find_if(parameters.rbegin(), parameters.rend(),
                                   [](const at::Tensor& parameter) { return is_plain(parameter.grad()); });
    if (last == parameters.rend()) return;
    witness = *last;
    witness_ = WeakTensor(witness);
  }
  gradient_ = WeakTensor(witness.grad());
  passes_on_old_gradient_ = 0;
  if (uncleared_steps_ != kUnclearedSteps) return;
  warn({.finding = {.code = Code::GradientsNotCleared,
                    .message = "this step applies the gradients of earlier steps again",
                    .cause = fmt::format("backward adds to .grad, and nothing cleared it in {} steps", kUnclearedSteps),
                    .fix = "call the optimizer's zero_grad() once for each step()"},
        .site = site_});
}

void OptimizerLog::check_progress(const std::vector<at::Tensor>& parameters, int64_t optimizer) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (checksum_of(parameters[i]).cpu().equal(checksums_[i].cpu())) continue;
    checksums_.clear();
    stalled_.reset();
    return;
  }
  if (steps_ <= kStalledSteps) return;
  Finding finding{
      .code = Code::NoUpdate,
      .message = fmt::format("no parameter has changed in {} of this optimizer", counted(steps_ - 1, "step"))};
  const auto has_gradient = [](const at::Tensor& parameter) {
    return is_plain(parameter.grad()) && !is_all_zero(parameter.grad());
  };
  if (std::ranges::none_of(parameters, has_gradient)) {
    finding.cause = "their gradients are None or zero when it steps";
    finding.fix = "call zero_grad(), backward() and step() in that order, on the parameters that the loss uses";
  } else {
    finding.cause = "its learning rate is " + ask("learning_rate", {std::to_string(optimizer)}).at(0);
    finding.fix = "raise the learning rate, check its schedule, or keep the weights in float32";
  }
  stalled_ = {.finding = std::move(finding), .site = site_};
}

}  // namespace candor::guard
