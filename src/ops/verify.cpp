#include "ops/verify.h"

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/linspace.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "diag/progress.h"
#include "ops/random.h"
#include "ops/tensor_heap.h"

namespace candor::ops {
namespace {

constexpr int64_t kMostReferenceElements = 500'000;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Returns uniform random values with mean 0 and variance 1. To save time they repeat, after a prime number of them, so
// that no two rows of a tensor are alike unless they are that many apart.
Tensor random_values(const Shape& shape, at::ScalarType type, Rng rng) {
  constexpr int64_t kPeriod = 65'521;
  Tensor values = at::empty(shape, at::dtype(type), layout_for_rank(shape.size()));
  const int64_t count = values.numel();
  const Tensor period = random_uniform({std::min(count, kPeriod)}, -std::sqrt(3.0), std::sqrt(3.0), rng).to(type);
  values.as_strided({count / kPeriod, period.numel()}, {kPeriod, 1}).copy_(period);
  values.as_strided({count % kPeriod}, {1}, count - (count % kPeriod)).copy_(period.narrow(0, 0, count % kPeriod));
  return values;
}

Tensors random_operands(const Call& call) {
  const Rng rng = Rng(0).fork(call.kernel->name);
  Tensors operands;
  for (const Operand& operand : call.operands) {
    const bool is_final = call.kernel->constrain == nullptr && operand.type == at::kBFloat16;
    operands.push_back(random_values(operand.shape, is_final ? at::kBFloat16 : at::kFloat, rng.fork(operands.size())));
  }
  if (call.kernel->constrain != nullptr) call.kernel->constrain(operands, rng.fork("constraints"));
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = operands[i].to(call.device, call.operands[i].type);
  return operands;
}

Tensor random_gradient(const Call& call, const Tensor& output) {
  const Rng rng = Rng(0).fork(call.kernel->name).fork("gradient");
  return random_values(output.sizes().vec(), output.scalar_type(), rng).to(call.device);
}

Trial try_out(const Call& call, Tensors operands, const std::function<Tensor(const Tensors&)>& compute,
              const std::function<Tensor(const Tensor&)>& gradient_for) {
  const at::AutoGradMode with_gradients(true);
  Trial trial{.operands = std::move(operands)};
  Tensors leaves;
  for (size_t i = 0; i < trial.operands.size(); ++i) {
    const bool needs_gradient = call.operands[i].needs_gradient;
    Tensor operand = trial.operands[i].detach().requires_grad_(needs_gradient);
    if (needs_gradient) leaves.push_back(operand);
    const bool may_change = i == 0 ? call.kernel->overwrites_input : !needs_gradient;
    trial.operands_after.push_back(may_change ? operand.clone() : operand);
  }
  const Tensor output = compute(trial.operands_after);
  trial.output = output.detach();
  trial.gradients.resize(trial.operands.size());
  if (leaves.empty()) return trial;
  trial.output_gradient = gradient_for(output);
  const Tensors gradients = torch::autograd::grad({output}, leaves, {trial.output_gradient});
  auto gradient = gradients.begin();
  for (size_t i = 0; i < trial.gradients.size(); ++i) {
    if (call.operands[i].needs_gradient) trial.gradients[i] = *gradient++;
  }
  return trial;
}

// Returns a function that copies a tensor to the CPU in double precision, for the reference. If the input is large and
// its channels or samples are independent, it keeps only some evenly spaced ones, including the first and the last.
std::function<Tensor(const Tensor&)> excerpt_for(const Call& call, const Tensor& input) {
  const int64_t axis = call.kernel->samples_are_independent ? 0 : 1;
  Tensor indices;
  if ((axis == 0 || call.kernel->channels_are_independent) && input.numel() > kMostReferenceElements) {
    const int64_t total = input.size(axis);
    const int64_t kept = std::min(total, std::max<int64_t>(2, total * kMostReferenceElements / input.numel()));
    indices = at::linspace(0, total - 1, kept, at::kDouble).round().to(call.device, at::kLong);
  }
  return [=](const Tensor& tensor) {
    Tensor part = tensor.detach();
    if (indices.defined()) part = part.index_select(part.dim() == 1 ? 0 : axis, indices);
    return part.to(at::kCPU, part.is_floating_point() ? at::kDouble : part.scalar_type());
  };
}

std::vector<Discrepancy> compare_with_plain(const Call& call, const Trial& trial) {
  const Kernel& kernel = *call.kernel;
  const auto excerpt = excerpt_for(call, trial.operands.front());
  Tensors operands;
  std::ranges::transform(trial.operands, std::back_inserter(operands), excerpt);
  const Trial reference = try_out(
      call, operands, [&](const Tensors& inputs) { return kernel.plain(call.settings, inputs); },
      [&](const Tensor&) { return excerpt(trial.output_gradient); });

  std::vector<Discrepancy> found;
  const auto compare = [&](std::string name, const Tensor& actual, const Tensor& expected) {
    const double floor = kernel.cancellation_scale * std::sqrt(static_cast<double>(expected.numel()));
    const double scale = std::max(norm_of(expected), floor);
    found.push_back({std::move(name), relative_error(excerpt(actual) - expected.detach(), scale, actual)});
  };
  compare("output", trial.output, reference.output);
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string name(kernel.operand_names[i]);
    if (call.operands[i].needs_gradient) {
      compare(name + " gradient", trial.gradients[i], reference.gradients[i]);
    } else if (i > 0 && operands[i].is_floating_point()) {
      compare(name, trial.operands_after[i], reference.operands_after[i]);
    }
  }
  return found;
}

}  // namespace

double norm_of(const Tensor& tensor) {
  const at::ScalarType type = tensor.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  return at::linalg_vector_norm(tensor.detach(), 2, std::nullopt, false, type).item<double>();
}

double relative_error(const Tensor& difference, double scale, const Tensor& whole_result) {
  const double distance = norm_of(difference);
  if (!std::isfinite(distance) || !std::isfinite(whole_result.detach().sum().item<double>())) return kInfinity;
  return distance == 0 ? 0 : distance / std::max(scale, distance * 1e-6);
}

double tolerance(at::ScalarType type) {
  if (type == at::kBFloat16) return 3e-2;
  return at::globalContext().allowTF32CuBLAS() ? 5e-3 : 1e-3;
}

std::vector<Discrepancy> compare_with_reference(const Call& call, Route route, const std::function<void()>& after_run) {
  const Trial trial = try_out(
      call, random_operands(call), [&](const Tensors& inputs) { return run_by(route, call, inputs); },
      [&](const Tensor& output) { return random_gradient(call, output); });
  if (after_run) after_run();
  return call.kernel->compare != nullptr ? call.kernel->compare(call, trial) : compare_with_plain(call, trial);
}

std::string fault_of(const Call& call, Route route, const std::function<void()>& after_run) {
  std::vector<Discrepancy> found;
  try {
    found = compare_with_reference(call, route, after_run);
  } catch (const c10::Error& error) {
    if (is_out_of_memory(error)) throw;
    const std::string reason = error.what_without_backtrace();
    return "it fails: " + reason.substr(0, reason.find('\n'));
  }
  const double most = tolerance(call.kernel->rounds_products ? at::kBFloat16 : call.type());
  const auto wrong = std::ranges::find_if(found, [&](const Discrepancy& d) { return d.error > most; });
  if (wrong == found.end()) return "";
  if (std::isinf(wrong->error)) return fmt::format("its {} is not finite", wrong->result);
  return fmt::format("its {} is off by {:.3g}% of its size, where rounding explains {:g}%", wrong->result,
                     100 * wrong->error, 100 * most);
}

double library_time_ratio(const Call& call) {
  constexpr int kTurns = 3;
  const Tensors operands = random_operands(call);
  Tensor gradient;
  std::array<double, 2> best = {kInfinity, kInfinity};
  for (int turn = 0; turn < 2 * kTurns; ++turn) {
    const Route route = turn % 2 == 0 ? Route::Library : Route::Own;
    const Stopwatch watch;
    try_out(
        call, operands, [&](const Tensors& inputs) { return run_by(route, call, inputs); },
        [&](const Tensor& output) { return gradient.defined() ? gradient : gradient = random_gradient(call, output); });
    best.at(turn % 2) = std::min(best.at(turn % 2), watch.seconds());
  }
  return best[0] / best[1];
}

Route first_library_route(const Call& call, bool has_native_bf16) {
  const bool emulated = call.type() == at::kBFloat16 && !has_native_bf16;
  return emulated && call.kernel->slow_in_emulated_bf16 ? Route::Widened : Route::Library;
}

Route first_route(const Call& call, bool has_native_bf16) {
  const bool prefers_own =
      !call.avoids_own && call.kernel->own != nullptr && call.kernel->prefers_own(call, has_native_bf16);
  return prefers_own ? Route::Own : first_library_route(call, has_native_bf16);
}

Verdict verify(const Call& call, Route first, const std::function<std::string(Route)>& fault_of_route) {
  Verdict verdict;
  for (const Route route : {Route::Own, Route::Library, Route::Widened, Route::Plain}) {
    if (route < first || (route == Route::Widened && call.type() != at::kBFloat16)) continue;
    const std::string fault = fault_of_route(route);
    if (fault.empty()) {
      verdict.route = route;
      break;
    }
    if (verdict.fault.empty()) verdict.fault = fault;
  }
  return verdict;
}

}  // namespace candor::ops
