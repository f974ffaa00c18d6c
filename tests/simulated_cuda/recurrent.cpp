// A recurrent layer is one call into cuDNN for each pass. Here it is the CPU's, between two copies that count as those.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "device.h"
#include "memory.h"

namespace simulated {
namespace {

using Tensors = std::vector<at::Tensor>;
using torch::autograd::AutogradContext;

Tensors crossed(at::TensorList tensors, c10::Device device, bool to_host) {
  while (!make_progress()) TORCH_CHECK(!is_recording(), "simulated CUDA: a recurrent layer can't be recorded");
  const c10::DeviceGuard on_its_device(device);
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  const Launch launch(to_host ? "kernel" : "end", "cudnn_rnn", device.index());
  Tensors results;
  for (const at::Tensor& tensor : tensors) {
    if (to_host) {
      TORCH_CHECK(tensor.device() == device, "Input and parameter tensors are not at the same device");
      launch.reads(tensor.storage());
      results.push_back(mirror(tensor).clone());
    } else {
      const at::Tensor dense = tensor.contiguous();
      launch.made(results.emplace_back(laid_out_as(dense, device_storage(dense.storage()))).storage());
    }
  }
  return results;
}

struct Cross : torch::autograd::Function<Cross> {
  static Tensors forward(AutogradContext* context, at::TensorList tensors, c10::Device device, bool to_host) {
    context->saved_data["device"] = device;
    context->saved_data["to_host"] = to_host;
    return crossed(tensors, device, to_host);
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    Tensors results =
        crossed(gradients, context->saved_data["device"].toDevice(), !context->saved_data["to_host"].toBool());
    results.resize(results.size() + 2);
    return results;
  }
};

void run_recurrent(const c10::OperatorHandle& op, c10::Stack* stack) {
  c10::Stack arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  const c10::Device device = arguments[0].toTensor().device();
  const auto is_operand = [&](size_t i) {
    return arguments[i].isTensor() && op.schema().arguments()[i].name() != "batch_sizes";
  };
  Tensors operands;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_operand(i)) operands.push_back(arguments[i].toTensor());
    if (arguments[i].isTensorList()) std::ranges::copy(arguments[i].toTensorVector(), std::back_inserter(operands));
  }
  const Tensors on_host = Cross::apply(at::TensorList(operands), device, true);
  auto next = on_host.begin();
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_operand(i)) arguments[i] = *next++;
    if (!arguments[i].isTensorList()) continue;
    const auto first = std::exchange(next, next + std::ssize(arguments[i].toListRef()));
    arguments[i] = Tensors(first, next);
  }
  op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, arguments);
  Tensors results;
  for (const c10::IValue& result : arguments) results.push_back(result.toTensor());
  for (const at::Tensor& result : Cross::apply(at::TensorList(results), device, false)) stack->emplace_back(result);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradCUDA, library) {
  for (const char* name : {"lstm.input", "lstm.data", "gru.input", "gru.data", "lstm_cell", "gru_cell"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<run_recurrent>());
}

}  // namespace simulated
