// Each of the CPU's kernels serves for CUDA too, on mirrors of its arguments.
#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <cstring>

#include "device.h"
#include "generator.h"
#include "habits.h"
#include "memory.h"

namespace simulated {
namespace {

using Convert = std::function<at::Tensor(const at::Tensor&)>;

constexpr c10::DispatchKeySet kOnHost(c10::DispatchKey::CPU);

bool holds_tensors(const c10::IValue& value) {
  return value.isTensorList() || (value.isList() && value.isOptionalTensorList());
}

c10::IValue with_tensors(const c10::IValue& value, const Convert& convert) {
  if (value.isTensor()) return value.toTensor().defined() ? convert(value.toTensor()) : value.toTensor();
  if (!holds_tensors(value)) return value;
  const auto list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, with_tensors(list.get(i), convert));
  return list;
}

std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> found;
  for (const c10::IValue& value : values)
    with_tensors(value, [&](const at::Tensor& tensor) { return found.emplace_back(tensor); });
  return found;
}

std::string_view plain_name(const c10::OperatorHandle& op) {
  std::string_view name = op.operator_name().name;
  name.remove_prefix(name.find("::") + 2);
  if (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

[[noreturn]] void refuse_mixed(std::string_view name, const Arguments& arguments, c10::Device one, c10::Device other) {
  if (name == "convolution" && (one.is_cpu() || other.is_cpu())) {
    const auto type = [&](size_t i) {
      return arguments[i].toTensor().is_cpu() ? "torch.FloatTensor" : "torch.cuda.FloatTensor";
    };
    TORCH_CHECK(false, "Input type (", type(0), ") and weight type (", type(1), ") should be the same");
  }
  TORCH_CHECK(false, "Expected all tensors to be on the same device, but found at least two devices, ", one, " and ",
              other, "!");
}

// A scalar on the host goes with any device, unless it is written.
c10::Device common_device(const c10::OperatorHandle& op, const Arguments& arguments) {
  std::optional<c10::Device> common;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = op.schema().arguments()[i];
    if (arguments[i].isDevice() && !common) common = current_stream(arguments[i].toDevice().index()).device();
    for (const at::Tensor& tensor : tensors_in(arguments[i])) {
      const bool is_written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
      if (tensor.is_cpu() && ((tensor.dim() == 0 && !is_written) || may_be_on_host(argument))) continue;
      if (common && common != tensor.device()) refuse_mixed(plain_name(op), arguments, *common, tensor.device());
      common = tensor.device();
    }
  }
  if (common && common->is_cpu()) refuse_mixed(plain_name(op), arguments, current_stream(-1).device(), *common);
  return common.value_or(current_stream(-1).device());
}

// oneDNN has faults in bf16 and with the channels last, which are not cuDNN's.
void convolve(const c10::OperatorHandle& op, Arguments& stack) {
  if (at::globalContext().allowTF32CuDNN()) trace("cudnn", "tf32");
  if (at::globalContext().benchmarkCuDNN()) trace("cudnn", "search");
  const at::Tensor first = stack[0].toTensor();
  const bool is_reduced = at::isReducedFloatingType(first.scalar_type());
  for (c10::IValue& argument : stack) {
    argument = with_tensors(argument, [&](const at::Tensor& tensor) {
      return (is_reduced && tensor.scalar_type() == first.scalar_type() ? tensor.to(at::kFloat) : tensor).contiguous();
    });
  }
  op.redispatchBoxed(kOnHost, &stack);
  for (c10::IValue& result : stack) {
    result = with_tensors(result, [&](const at::Tensor& tensor) {
      const auto layout = tensor.dim() == first.dim() ? first.suggest_memory_format() : at::MemoryFormat::Contiguous;
      return tensor.to(first.scalar_type()).contiguous(layout);
    });
  }
}

Arguments run_on_host(const c10::OperatorHandle& op, const Arguments& arguments) {
  const std::string_view name = plain_name(op);
  Arguments stack = arguments;
  try {
    name.starts_with("convolution") ? convolve(op, stack) : op.redispatchBoxed(kOnHost, &stack);
  } catch (const c10::Error& error) {
    if (!fails_late(name, error.what_without_backtrace())) throw;
    stack = arguments;
    make_harmless(stack, name);
    op.redispatchBoxed(kOnHost, &stack);
    break_device();
  }
  return stack;
}

at::Tensor view_of(const at::Tensor& base, const at::Tensor& like) {
  auto view = at::detail::make_tensor<c10::TensorImpl>(c10::TensorImpl::VIEW, c10::Storage(base.storage()),
                                                       base.key_set(), like.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  return view;
}

// The tensors of one call, on both sides.
class Mirrors {
 public:
  c10::IValue to_host(const c10::IValue& value) {
    if (value.isDevice()) return c10::Device(c10::kCPU);
    if (value.isGenerator() && value.toGenerator().device().is_cuda())
      return value.toGenerator().get<Generator>()->on_host();
    return with_tensors(value, [&](const at::Tensor& tensor) {
      if (tensor.is_cpu()) return tensor;
      if (const auto known =
              std::ranges::find_if(tensors_, [&](const auto& each) { return each.on_device.is_same(tensor); });
          known != tensors_.end())
        return known->on_host;
      return tensors_.emplace_back(tensor, laid_out_as(tensor, counterpart(tensor.storage()))).on_host;
    });
  }

  // A kernel may resize the tensors that it writes.
  void take_new_shapes(const Launch* launch) {
    for (auto& [on_device, on_host] : storages_) {
      if (on_host.data() == host_address(on_device.data())) continue;
      on_device.set_data_ptr_noswap(std::move(device_storage(on_host).mutable_data_ptr()));
      on_device.set_nbytes(on_host.nbytes());
      on_host.set_data_ptr_noswap(std::move(host_storage(on_device).mutable_data_ptr()));
      if (launch != nullptr) launch->made(on_device);
    }
    for (const auto& [on_device, on_host] : tensors_) {
      if (on_device.sizes() == on_host.sizes() && on_device.strides() == on_host.strides()) continue;
      on_device.unsafeGetTensorImpl()->set_sizes_and_strides(on_host.sizes(), on_host.strides(),
                                                             on_host.storage_offset());
    }
  }

  c10::IValue to_device(const c10::IValue& value, const Launch* launch) {
    return with_tensors(value, [&](const at::Tensor& tensor) {
      for (const auto& [on_device, on_host] : tensors_) {
        if (on_host.is_same(tensor)) return on_device;
      }
      for (const auto& [on_device, on_host] : tensors_) {
        if (on_host.is_alias_of(tensor)) return view_of(on_device, tensor);
      }
      for (const auto& [on_device, on_host] : storages_) {
        if (on_host.is_alias_of(tensor.storage())) return laid_out_as(tensor, on_device);
      }
      const c10::Storage made = storages_.emplace_back(device_storage(tensor.storage()), tensor.storage()).on_device;
      if (launch != nullptr) launch->made(made);
      return laid_out_as(tensor, made);
    });
  }

 private:
  template <class T>
  struct Pair {
    T on_device;
    T on_host;
  };

  c10::Storage counterpart(const c10::Storage& storage) {
    for (const auto& [on_device, on_host] : storages_) {
      if (on_device.is_alias_of(storage)) return on_host;
    }
    return storages_.emplace_back(storage, host_storage(storage)).on_host;
  }

  std::vector<Pair<at::Tensor>> tensors_;
  std::vector<Pair<c10::Storage>> storages_;
};

bool launches_nothing(const c10::OperatorHandle& op) {
  const auto& results = op.schema().returns();
  const bool is_view = !results.empty() && results[0].alias_info() != nullptr && !results[0].alias_info()->isWrite();
  return is_view || plain_name(op) == "resize" || plain_name(op) == "is_set_to";
}

void note_uses(const c10::OperatorHandle& op, const Arguments& arguments, const Launch& launch) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = op.schema().arguments()[i];
    // Batch norm's schema does not say that it writes its statistics.
    const bool is_written = (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) ||
                            (argument.name().starts_with("running_") && !plain_name(op).ends_with("backward"));
    for (const at::Tensor& tensor : tensors_in(arguments[i]))
      is_written ? launch.writes(tensor.storage()) : launch.reads(tensor.storage());
  }
}

// The host's scalars are taken as they are now, as a launch takes them.
Task running_again(const c10::OperatorHandle& op, Arguments mirrored, const Arguments& arguments,
                   const Arguments& results) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].isTensor() && arguments[i].toTensor().defined() && arguments[i].toTensor().is_cpu()) {
      const at::Tensor& scalar = arguments[i].toTensor();
      if (!scalar.unsafeGetTensorImpl()->is_wrapped_number()) mirrored[i] = scalar.detach().clone();
    }
  }
  std::vector<at::Tensor> places = tensors_in(results);
  std::ranges::transform(places, places.begin(), mirror);
  return [op, mirrored, places] {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const std::vector<at::Tensor> values = tensors_in(run_on_host(op, mirrored));
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i].const_data_ptr() != values[i].const_data_ptr()) places[i].copy_(values[i]);
    }
    return true;
  };
}

void run_kernel(const c10::OperatorHandle& op, c10::Stack* stack) {
  const std::string_view name = plain_name(op);
  const Arguments arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  const c10::Device device = common_device(op, arguments);
  const c10::DeviceGuard on_its_device(device);
  const char* failing = std::getenv("SIMULATED_CUDA_FAILS");
  TORCH_CHECK(failing == nullptr || name != failing, "cuDNN error: CUDNN_STATUS_EXECUTION_FAILED");

  Mirrors mirrors;
  Arguments mirrored;
  for (const c10::IValue& argument : arguments) mirrored.push_back(mirrors.to_host(argument));
  narrow_numbers(name, mirrored);
  if (is_nondeterministic(name, op.schema(), mirrored)) {
    trace("atomics", name);
    at::globalContext().alertNotDeterministic(name);
  }
  if (makes_host_wait(name, mirrored)) wait_for_stream(name, device.index());

  std::optional<Launch> launch;
  if (!launches_nothing(op))
    note_uses(op, arguments,
              launch.emplace(name == "_local_scalar_dense" ? "download" : "kernel", name, device.index()));
  const Launch* launched = launch ? &*launch : nullptr;
  Arguments results = run_on_host(op, mirrored);
  mirrors.take_new_shapes(launched);
  if (name.starts_with("_foreach_") && results.empty()) {  // these count their own writes
    for (const at::Tensor& tensor : tensors_in(arguments[0])) tensor.unsafeGetTensorImpl()->bump_version();
  }
  for (c10::IValue& result : results) result = mirrors.to_device(result, launched);
  if (launch && Launch::is_early()) queue(running_again(op, mirrored, arguments, results));
  stack->insert(stack->end(), results.begin(), results.end());
}

[[gnu::constructor]] void register_kernels() {
  auto* const library = new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findOp(name);
    if (!op || !op->hasSchema() || name.getNamespace() != "aten") continue;
    // Those that make a tensor or point it elsewhere are in transfers.cpp.
    const bool is_transfer =
        plain_name(*op) == "empty" || plain_name(*op) == "empty_strided" || plain_name(*op) == "set";
    if (!is_transfer && (op->hasKernelForDispatchKey(c10::DispatchKey::CPU) || is_fused(plain_name(*op))))
      library->impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<run_kernel>());
  }
}

}  // namespace
}  // namespace simulated
