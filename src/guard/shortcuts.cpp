#include "guard/shortcuts.h"

#include <ATen/ops/_log_softmax_backward_data_ops.h>
#include <ATen/ops/add_ops.h>
#include <ATen/ops/addcdiv_ops.h>
#include <ATen/ops/addcmul_ops.h>
#include <ATen/ops/clamp_min_ops.h>
#include <ATen/ops/copy_ops.h>
#include <ATen/ops/fill_ops.h>
#include <ATen/ops/lerp_ops.h>
#include <ATen/ops/mm_ops.h>
#include <ATen/ops/mul_ops.h>
#include <ATen/ops/nll_loss_backward_ops.h>
#include <ATen/ops/sum_ops.h>
#include <ATen/ops/threshold_backward_ops.h>
#include <ATen/ops/zero_ops.h>

#include "guard/births.h"
#include "guard/graph.h"
#include "guard/hook.h"
#include "guard/settings.h"
#include "rules/scan.h"

namespace candor::guard {
namespace {

// Whether the operation would only be scanned, and not recorded.
bool is_ordinary_gradient(c10::DispatchKeySet keys) {
  return keys.highestBackendKey() == c10::BackendComponent::CPUBit && !at::GradMode::is_enabled() &&
         !is_anything_tainted() && !settings.verifies && running_node();
}

struct LongWay {
  c10::OperatorHandle handle;
  c10::BoxedKernel kernel;
};

template <class Op, class Signature = typename Op::schema>
struct Shortcut;

template <class Op, class Result, class... Arguments>
struct Shortcut<Op, Result(Arguments...)> {
  static inline const LongWay* long_way = nullptr;

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the dispatcher demands the operator's exact signature
  static Result call(c10::DispatchKeySet keys, Arguments... arguments) {
    ThreadState& thread = this_thread;
    if (thread.depth > 0 || thread.is_quiet) return Op::redispatch(keys & kBelowHook, arguments...);
    if constexpr (!std::is_reference_v<Result>) {
      if (is_ordinary_gradient(keys)) {
        const Inside inside(thread);
        at::Tensor result = Op::redispatch(keys & kBelowHook, arguments...);
        if (!is_plain(result) || !is_cheap_to_scan(result) || rules::all_finite(result)) return result;
      }  // A flawed result is computed again, the long way. These operators change nothing, and draw no random numbers.
    }
    return c10::impl::BoxedKernelWrapper<Result(Arguments...)>::call(long_way->kernel, long_way->handle, keys,
                                                                     arguments...);
  }
};

template <class... Ops>
std::optional<torch::CppFunction> shortcut_among(const c10::OperatorHandle& handle, const c10::BoxedKernel& boxed) {
  std::optional<torch::CppFunction> found;
  const auto offer = [&]<class Op>() {
    if (handle.operator_name().name != Op::name || handle.operator_name().overload_name != Op::overload_name) return;
    Shortcut<Op>::long_way = new LongWay{handle, boxed};  // for as long as the process lasts
    found.emplace(TORCH_FN(Shortcut<Op>::call));
  };
  (offer.template operator()<Ops>(), ...);
  return found;
}

}  // namespace

std::optional<torch::CppFunction> shortcut_for(const c10::OperatorHandle& handle, const c10::BoxedKernel& boxed) {
  namespace ops = at::_ops;
  return shortcut_among<ops::copy_, ops::fill__Scalar, ops::zero_, ops::clamp_min,  // inside other kernels
                        ops::add__Tensor, ops::mul__Tensor, ops::lerp__Scalar, ops::addcmul_, ops::addcdiv_,  // updates
                        ops::mm, ops::mul_Tensor, ops::sum_dim_IntList, ops::threshold_backward,  // gradients
                        ops::nll_loss_backward, ops::_log_softmax_backward_data>(handle, boxed);
}

}  // namespace candor::guard
