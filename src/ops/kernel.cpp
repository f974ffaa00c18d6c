#include "ops/kernel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diag/phrases.h"

namespace candor::ops {
namespace {

Kernel::Compute fastest_in_fp32(Call call) {
  const Kernel& kernel = *call.kernel;
  call.operands.front().type = at::kFloat;
  return kernel.own != nullptr && kernel.prefers_own(call, false) ? kernel.own : kernel.library;
}

}  // namespace

std::string Call::key() const {
  std::string text = fmt::format("{} {} {}", kernel->name, device.str(), fmt::join(settings, ","));
  for (const Operand& operand : operands) {
    text += fmt::format(" {}:{}{}", c10::toString(operand.type), shape_text(operand.shape),
                        operand.needs_gradient ? "'" : "");
  }
  return avoids_own ? text + " by libtorch" : text;
}

std::string Call::description() const {
  std::string text = fmt::format("{} {} of {}", type() == at::kBFloat16 ? "bf16" : "fp32", kernel->name,
                                 shape_text(operands.front().shape));
  if (operands.size() > 1 && operands[1].shape.size() > 1) text += " and " + shape_text(operands[1].shape);
  return text;
}

bool has_own_loops(const Call& call, bool /*has_native_bf16*/) {
  const Shape& shape = call.operands.front().shape;
  return call.device.is_cpu() && std::ranges::count(shape, 0) == 0 &&
         (shape.size() == 2 || shape.size() == 4 || shape.size() == 5);
}

Tensor run_by(Route route, const Call& call, const Tensors& operands) {
  if (route == Route::Own) return call.kernel->own(call.settings, operands);
  if (route == Route::Library) return call.kernel->library(call.settings, operands);
  Tensors widened;
  for (const Tensor& operand : operands) {
    widened.push_back(operand.scalar_type() == at::kBFloat16 ? operand.to(at::kFloat) : operand);
  }
  const Kernel::Compute compute = route == Route::Widened ? fastest_in_fp32(call) : call.kernel->plain;
  return channels_last(compute(call.settings, widened).to(call.type()));
}

}  // namespace candor::ops
