// Implements --verify.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <sstream>

#include "diag/phrases.h"
#include "guard/autograd_graph.h"
#include "guard/hook.h"

namespace candor::guard {
namespace {

using Stack = std::vector<c10::IValue>;

std::string signature_of(const Call& call) {
  std::ostringstream text;
  text << call.operation.name;
  for (const c10::IValue& argument : call.arguments) {
    if (is_tensor(argument)) {
      const at::Tensor& tensor = argument.toTensor();
      text << ' ' << tensor.scalar_type() << tensor.device() << tensor.sizes() << tensor.strides();
      // A float, such as a momentum, may change at every step.
    } else if (!argument.isTensor() && !argument.isDouble()) {
      text << ' ' << argument;
    }
  }
  return text.str();
}

// The random tensors keep the dtype, device and strides, because those select the kernel.
Stack random_arguments(const Call& call) {
  at::Generator generator = at::detail::createCPUGenerator(0);
  Stack arguments(call.arguments.begin(), call.arguments.end());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_tensor(arguments[i])) continue;
    const at::Tensor model = arguments[i].toTensor();
    int64_t extent = model.numel() == 0 ? 0 : 1;
    for (int64_t axis = 0; extent > 0 && axis < model.dim(); ++axis)
      extent += (model.size(axis) - 1) * model.stride(axis);
    const std::string& name = call.operation.schema->arguments()[i].name();
    const bool is_positive = name.ends_with("var") || name.ends_with("std");
    const at::Tensor values = at::empty({extent}, at::kFloat).uniform_(is_positive ? 0.5 : -1, 1, generator);
    arguments[i] = values.to(model.device(), model.scalar_type()).as_strided(model.sizes(), model.strides());
  }
  return arguments;
}

Stack in_double(Stack arguments) {
  for (c10::IValue& argument : arguments) {
    if (is_tensor(argument)) argument = argument.toTensor().cpu().to(at::kDouble, false, true).contiguous();
  }
  return arguments;
}

// The float64 convolution runs im2col on its whole input, so it gets one sample at a time to save memory.
Stack convolve_by_sample(const c10::OperatorHandle& handle, const Stack& arguments, size_t batched_arguments) {
  std::vector<at::Tensor> rows;
  Stack results;
  for (int64_t sample = 0; sample < arguments[0].toTensor().size(0); ++sample) {
    Stack one = arguments;
    for (size_t i = 0; i < batched_arguments; ++i) one[i] = one[i].toTensor().narrow(0, sample, 1);
    handle.callBoxed(one);
    if (is_tensor(one[0])) rows.push_back(one[0].toTensor());
    for (size_t i = 1; i < results.size(); ++i) {
      if (is_tensor(one[i])) one[i].toTensor().add_(results[i].toTensor());
    }
    results = std::move(one);
  }
  if (!rows.empty()) results[0] = at::cat(rows);
  return results;
}

Stack reference_results(const c10::OperatorHandle& handle, const Call& call, Stack arguments) {
  const Operation& operation = call.operation;
  if (operation.mentions("convolution"))
    return convolve_by_sample(handle, arguments, operation.is({"convolution"}) ? 1 : 2);
  if (const int flag = call.position("half_to_float"); flag >= 0) arguments[flag] = false;
  if (const int type = call.position("input_dtype"); type >= 0) arguments[type] = at::kDouble;
  if (operation.is({"cudnn_batch_norm"})) {
    c10::Dispatcher::singleton().findSchemaOrThrow("aten::native_batch_norm", "").callBoxed(arguments);
    arguments.resize(1);
  } else {
    handle.callBoxed(arguments);
  }
  return arguments;
}

double relative_error(const Operation& operation, const at::Tensor& result, const at::Tensor& expected) {
  // Terms near 1 may cancel in a sum, and rounding errors are then large relative to it. So the scale has a floor,
  // except for softmax, whose outputs really are small.
  const double least_scale = operation.is({"softmax"}) ? 0 : 0.1 * std::sqrt(expected.numel());
  return result.cpu().to(at::kDouble).sub(expected).norm().item<double>() /
         std::max(expected.norm().item<double>(), least_scale);
}

std::optional<Finding> compare(const Call& call, const Stack& results, const Stack& expected) {
  const at::ScalarType type = call.arguments[0].toTensor().scalar_type();
  // The tolerance is a few ulps of bfloat16 or, for float32, of the TF32 that GPUs use.
  const double tolerance = c10::elementSize(type) == 2 ? 0.04 : 0.005;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!is_tensor(results[i]) || !is_tensor(expected[i])) continue;
    const at::Tensor& result = results[i].toTensor();
    if (result.numel() == 0 || result.sizes() != expected[i].toTensor().sizes()) continue;
    const double error = relative_error(call.operation, result, expected[i].toTensor());
    if (error <= tolerance) continue;
    Strings shapes;
    for_each_tensor(call.arguments, [&](const at::Tensor& operand) { shapes.push_back(shape_text(operand.sizes())); });
    const bool is_gradient = call.operation.mentions("backward");
    const char* part = !is_gradient ? "output"
                       : i == 0     ? "input gradient"
                       : i == 1     ? "weight gradient"
                                    : "bias gradient";
    return Finding{
        .code = Code::KernelWrong,
        .message = fmt::format("{} computes a wrong {} in {} for operands of {}", call.operation.name, part,
                               dtype_text(type), fmt::join(shapes, ", ")),
        .cause = fmt::format("on random operands it is {}, against the same operator in float64",
                             std::isfinite(error) ? fmt::format("off by {:.0f}%", 100 * error) : "not finite"),
        .fix = "run this layer in another precision or at another size, or change the version of torch"};
  }
  return std::nullopt;
}

}  // namespace

void verify_once(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, const Call& call) {
  const at::Tensor& first = call.arguments[0].toTensor();
  const bool writes_out = call.operation.schema->is_mutable();
  if (!first.is_floating_point() || first.numel() == 0 || writes_out || call.position("out_dtype") >= 0) return;
  if (first.scalar_type() == at::kDouble && first.is_cpu()) return;  // it would be its own reference
  const std::string signature = signature_of(call);
  if (const Gil gil; !state.verified_signatures.insert(signature).second) return;
  Stack results = random_arguments(call);
  const Stack expected = reference_results(handle, call, in_double(results));
  handle.redispatchBoxed(keys, &results);
  auto finding = compare(call, results, expected);
  if (!finding) return;
  const Gil gil;
  const auto node = running_node();
  const Record* forward = node ? tape().record_of_node(*node + 1) : nullptr;
  warn({.finding = std::move(*finding), .site = forward != nullptr ? forward->site : current_site()});
}

}  // namespace candor::guard
