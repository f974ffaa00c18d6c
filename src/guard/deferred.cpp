#include "guard/deferred.h"

#include <ATen/ops/stack.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <map>

#include "guard/failure.h"
#include "guard/graph.h"

namespace candor::guard {
namespace {

constexpr size_t kMostOpenChecks = 512;
constexpr size_t kMostOpenBytes = 128 << 20;

struct OpenCheck {
  at::Tensor tripped;
  c10::Stream stream;  // on which that was written
  std::function<void()> judge;
};

struct OpenChecks {
  std::vector<OpenCheck> checks;
  size_t bytes = 0;
  bool has_forward_check = false;
};

c10::Stream current_stream(const at::Device& device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}

void put_current_stream_behind(const c10::Stream& stream) {
  const c10::Stream current = current_stream(stream.device());
  if (current == stream) return;
  c10::Event event(stream.device_type());
  event.record(stream);
  event.block(current);
}

// With one wait for each device.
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

void defer(at::Tensor tripped, std::function<void()> judge) {
  const c10::Stream stream = current_stream(tripped.device());
  lasting<OpenChecks>().checks.push_back({std::move(tripped), stream, std::move(judge)});
}

void defer(const Call& call, const Bound& bound, c10::IValue* arguments) {
  if (bound.range.highest < bound.range.lowest) return;  // no value is safe in an empty axis; torch checks that first
  auto& open = lasting<OpenChecks>();
  if (open.checks.size() >= kMostOpenChecks || open.bytes > kMostOpenBytes) settle_deferred();
  const at::Tensor safe = rules::made_safe(bound.values, bound.range);
  c10::IValue& argument = arguments[bound.argument];
  Bound kept = bound;
  kept.values = bound.values.clone();  // the program may overwrite them
  const Operand seen = tape().operand(bound.item < 0 ? argument.toTensor() : bound.values);
  defer(safe.ne(bound.values).any(), [&operation = call.operation, kept, seen, site = current_site()] {
    const auto diagnosis = check_bound(operation, kept, seen, site);
    if (!diagnosis) return;
    if (kept.is_silent) return warn(*diagnosis);
    remember_failure(diagnosis->finding.message, *diagnosis);
    throw Stop(diagnosis->finding.message);
  });
  open.bytes += safe.nbytes();
  open.has_forward_check |= !running_node();
  if (bound.item >= 0) {
    auto list = argument.toList().copy();
    list.set(bound.item, safe);
    argument = list;
  } else if (!bound.is_silent || bound.kind == Bound::Kind::Label) {
    argument = safe;
  }
}

double settle_deferred(const at::Tensor& number) {
  const std::vector<OpenCheck> checks = std::exchange(lasting<OpenChecks>(), {}).checks;
  std::vector<at::Tensor> wanted;
  for (const OpenCheck& check : checks) {
    put_current_stream_behind(check.stream);
    wanted.push_back(check.tripped);
  }
  if (number.defined()) wanted.push_back(number);
  const std::vector<double> values = read_together(wanted);
  for (size_t i = 0; i < checks.size(); ++i) {
    if (values[i] == 0) continue;
    wait_for_all_streams(checks[i].tripped.device());
    checks[i].judge();
  }
  return number.defined() ? values.back() : 0;
}

bool is_forward_check_open() { return lasting<OpenChecks>().has_forward_check; }

void wait_for_all_streams(const at::Device& device) {
  if (!device.is_cpu()) c10::impl::VirtualGuardImpl(device.type()).synchronizeDevice(device.index());
}

}  // namespace candor::guard
