#include "ops/kernels.h"

#include <ATen/core/grad_mode.h>
#include <fmt/format.h>

#include <utility>

#include "diag/progress.h"

namespace candor::ops {

Finding wrong_kernel(const Call& call, const std::string& layer, const Verdict& verdict) {
  Finding finding{
      .code = Code::KernelWrong,
      .where = {.layer = layer},
      .message = fmt::format("the {} is wrong on {}: {}", call.description(), call.device.str(), verdict.fault),
      .cause = "it was tried on random inputs against a double-precision reference, so the fault is not in your data",
      .fix = "no other route is right either: try another --device or another build of libtorch"};
  if (verdict.route) {
    finding.code = Code::KernelAvoided;
    const char* detour = verdict.route == Route::Library   ? "with libtorch"
                         : verdict.route == Route::Widened ? "in fp32"
                                                           : "from elementary operations";
    finding.fix = fmt::format("none needed: candor computes it {} instead, and has verified that", detour);
  }
  return finding;
}

std::string kind_of_fault(const Call& call, const Verdict& verdict) {
  const std::string symptom =
      verdict.fault.starts_with("its ") ? "wrong" : verdict.fault.substr(0, verdict.fault.find_first_of(":("));
  return fmt::format("{} {} {} {}", call.kernel->name, call.device.str(), c10::toString(call.type()), symptom);
}

Route Kernels::settle(const Use& use) {
  const std::string key = use.call.key();
  if (const auto known = routes_.find(key); known != routes_.end()) return known->second;
  std::optional<Verdict> verdict = store_.find(key);
  if (!verdict) {
    const Stopwatch watch;
    verdict = verify(use.call, first_route(use.call, has_native_bf16_),
                     [&](Route route) { return store_.try_route(use.call, route); });
    seconds_verifying_ += watch.seconds();
    if (!verdict->route) throw Fault(wrong_kernel(use.call, use.layer, *verdict));
    store_.keep(key, *verdict);
  }
  if (is_probing_) return *verdict->route;
  if (!verdict->fault.empty()) {
    findings_.add_grouped(kind_of_fault(use.call, *verdict), wrong_kernel(use.call, use.layer, *verdict));
  }
  return routes_[key] = *verdict->route;
}

Tensor Kernels::run(const Kernel& kernel, Shape settings, const Tensors& operands, const std::string& layer) {
  const bool with_gradients = at::GradMode::is_enabled();
  Use use{.call = {.kernel = &kernel, .settings = std::move(settings), .device = operands.front().device()},
          .layer = layer};
  for (const Tensor& operand : operands) {
    use.call.operands.push_back(
        {operand.sizes().vec(), operand.scalar_type(), with_gradients && operand.requires_grad()});
  }
  const bool is_raced = kernel.is_raced && with_gradients;
  use.call.avoids_own = is_raced && (library_layers_.contains(layer) || library_layers_.contains("all"));
  if (use.call.avoids_own) unused_library_layers_.erase(layer);
  const auto has_verdict = [&](const std::string& key) { return routes_.contains(key) || store_.find(key); };
  // A probe's results are thrown away, and candor's own kernels generate no code that could go wrong at a new shape.
  const bool is_harmless = is_probing_ && first_route(use.call, has_native_bf16_) == Route::Own;
  const bool settles_now =
      !is_harmless && (!with_gradients || store_.tries_in_side_process() || has_verdict(use.call.key()));
  if (!settles_now) (is_probing_ ? probed_ : pending_).push_back(use);
  const Route route = settles_now ? settle(use) : first_route(use.call, has_native_bf16_);
  if (is_raced && route == Route::Own && !is_probing_) raced_calls_.try_emplace(layer, use.call);
  Tensor output = run_by(route, use.call, operands);
  // libtorch's choice of backward kernel depends on the gradient's layout, and only channels-last was verified.
  if (output.requires_grad()) output.register_hook([](const Tensor& gradient) { return channels_last(gradient); });
  return output;
}

bool Kernels::verify_pending() { return are_first_routes_right(std::exchange(pending_, {})); }

bool Kernels::has_fallback_route() {
  return !are_first_routes_right(std::exchange(is_probing_ ? probed_ : pending_, {}));
}

bool Kernels::are_first_routes_right(const std::vector<Use>& uses) {
  bool all_right = true;
  for (const Use& use : uses) {
    if (settle(use) != first_route(use.call, has_native_bf16_)) all_right = false;
  }
  return all_right;
}

}  // namespace candor::ops
