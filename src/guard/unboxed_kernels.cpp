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

#include "guard/autograd_graph.h"
#include "guard/hook.h"
#include "rules/finite.h"

namespace candor::guard {
namespace {

// Whether this is a backward operator on the CPU, whose output is only scanned and not recorded.
bool is_ordinary_gradient(c10::DispatchKeySet keys) {
  return keys.highestBackendKey() == c10::BackendComponent::CPUBit && !at::GradMode::is_enabled() &&
         !state.has_nan_tags && !state.verifies && running_node();
}

struct BoxedFallback {
  c10::OperatorHandle handle;
  c10::BoxedKernel kernel;
};

template <class Op, class Signature = typename Op::schema>
struct UnboxedKernel;

template <class Op, class Result, class... Arguments>
struct UnboxedKernel<Op, Result(Arguments...)> {
  static inline const BoxedFallback* fallback = nullptr;

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the dispatcher demands the operator's exact signature
  static Result call(c10::DispatchKeySet keys, Arguments... arguments) {
    ThreadState& thread = this_thread;
    if (thread.depth > 0 || thread.is_paused) return Op::redispatch(keys & kBelowHook, arguments...);
    if constexpr (!std::is_reference_v<Result>) {
      if (is_ordinary_gradient(keys)) {
        const DepthGuard nested(thread);
        at::Tensor result = Op::redispatch(keys & kBelowHook, arguments...);
        if (!is_plain(result) || !is_cheap_to_scan(result) || rules::all_finite(result)) return result;
      }  // A non-finite result is recomputed by the boxed kernel. These operators are pure and deterministic.
    }
    return c10::impl::BoxedKernelWrapper<Result(Arguments...)>::call(fallback->kernel, fallback->handle, keys,
                                                                     arguments...);
  }
};

template <class... Ops>
std::optional<torch::CppFunction> unboxed_kernel_among(const c10::OperatorHandle& handle,
                                                       const c10::BoxedKernel& boxed) {
  std::optional<torch::CppFunction> found;
  const auto offer = [&]<class Op>() {
    if (handle.operator_name().name != Op::name || handle.operator_name().overload_name != Op::overload_name) return;
    UnboxedKernel<Op>::fallback = new BoxedFallback{handle, boxed};  // It is never freed.
    found.emplace(TORCH_FN(UnboxedKernel<Op>::call));
  };
  (offer.template operator()<Ops>(), ...);
  return found;
}

}  // namespace

std::optional<torch::CppFunction> unboxed_kernel_for(const c10::OperatorHandle& handle, const c10::BoxedKernel& boxed) {
  namespace ops = at::_ops;
  return unboxed_kernel_among<ops::copy_, ops::fill__Scalar, ops::zero_, ops::clamp_min,  // inside other kernels
                              ops::add__Tensor, ops::mul__Tensor, ops::lerp__Scalar, ops::addcmul_,
                              ops::addcdiv_,                                                            // updates
                              ops::mm, ops::mul_Tensor, ops::sum_dim_IntList, ops::threshold_backward,  // gradients
                              ops::nll_loss_backward, ops::_log_softmax_backward_data>(handle, boxed);
}

}  // namespace candor::guard
