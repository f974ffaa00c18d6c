#include "guard/deferred.h"

#include <ATen/ops/stack.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <map>

#include "guard/autograd_graph.h"
#include "guard/exceptions.h"

namespace candor::guard {
namespace {

constexpr size_t kMaxPendingChecks = 512;
constexpr size_t kMaxPendingBytes = 128 << 20;

c10::Stream current_stream(const at::Device& device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

void wait_for_stream(const c10::Stream& stream) {
  const c10::Stream current = current_stream(stream.device());
  if (current == stream) return;
  c10::Event event(stream.device_type());
  event.record(stream);
  event.block(current);
}

// Copies one-element tensors to the host, with one synchronization for each device.
std::vector<double> read_together(const std::vector<at::Tensor>& numbers) {
  std::map<c10::DeviceIndex, std::vector<size_t>> by_device;
  for (size_t i = 0; i < numbers.size(); ++i) by_device[numbers[i].device().index()].push_back(i);
  std::vector<double> values(numbers.size());
  for (const auto& [device, places] : by_device) {
    std::vector<at::Tensor> own;
    for (const size_t i : places) own.push_back(numbers[i].reshape({}));
    const at::Tensor read = at::stack(own).cpu().to(at::kDouble);
    for (size_t k = 0; const size_t i : places) values[i] = read.const_data_ptr<double>()[k++];
  }
  return values;
}

}  // namespace

void defer(at::Tensor failed, std::function<void()> report) {
  const c10::Stream stream = current_stream(failed.device());
  state.deferred.checks.push_back({std::move(failed), stream, std::move(report)});
}

void defer(const Call& call, const Bound& bound, c10::IValue* arguments) {
  // An empty dimension has no valid index. torch checks that itself.
  if (bound.range.highest < bound.range.lowest) return;
  auto& pending = state.deferred;
  if (pending.checks.size() >= kMaxPendingChecks || pending.bytes > kMaxPendingBytes) flush_deferred();
  const at::Tensor safe = rules::made_safe(bound.values, bound.range);
  c10::IValue& argument = arguments[bound.argument];
  Bound kept = bound;
  kept.values = bound.values.clone();  // The program may overwrite them.
  const Operand seen = tape().operand(bound.item < 0 ? argument.toTensor() : bound.values);
  defer(safe.ne(bound.values).any(), [&operation = call.operation, kept, seen, site = current_site()] {
    const auto diagnosis = check_bound(operation, kept, seen, site);
    if (!diagnosis) return;
    if (kept.is_silent) return warn(*diagnosis);
    remember_failure(diagnosis->finding.message, *diagnosis);
    throw StopProgram(diagnosis->finding.message);
  });
  pending.bytes += safe.nbytes();
  pending.has_forward_check |= !running_node();
  if (bound.item >= 0) {
    auto list = argument.toList().copy();
    list.set(bound.item, safe);
    argument = list;
  } else if (!bound.is_silent || bound.kind == Bound::Kind::Label) {
    argument = safe;
  }
}

double flush_deferred(const at::Tensor& number) {
  const std::vector<DeferredCheck> checks = std::exchange(state.deferred, {}).checks;
  std::vector<at::Tensor> wanted;
  for (const DeferredCheck& check : checks) {
    wait_for_stream(check.stream);
    wanted.push_back(check.failed);
  }
  if (number.defined()) wanted.push_back(number);
  const std::vector<double> values = read_together(wanted);
  for (size_t i = 0; i < checks.size(); ++i) {
    if (values[i] == 0) continue;
    wait_for_all_streams(checks[i].failed.device());
    checks[i].report();
  }
  return number.defined() ? values.back() : 0;
}

void wait_for_all_streams(const at::Device& device) {
  if (!device.is_cpu()) c10::impl::VirtualGuardImpl(device.type()).synchronizeDevice(device.index());
}

}  // namespace candor::guard
