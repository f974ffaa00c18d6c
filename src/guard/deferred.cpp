#include "guard/deferred.h"

#include <ATen/ops/stack.h>

#include <map>

#include "guard/failure.h"

namespace candor::guard {
namespace {

constexpr size_t kMostOpenChecks = 512;
constexpr size_t kMostOpenBytes = 128 << 20;

struct OpenCheck {
  const Operation* operation;
  Bound bound;  // with a copy of the values, which the program may overwrite
  Operand seen;
  Site site;
  at::Tensor tripped;
};

struct OpenChecks {
  std::vector<OpenCheck> checks;
  size_t bytes = 0;
};

bool any_tripped(const std::vector<OpenCheck>& checks) {
  std::map<c10::DeviceIndex, std::vector<at::Tensor>> by_device;
  for (const OpenCheck& check : checks) by_device[check.tripped.device().index()].push_back(check.tripped);
  return std::ranges::any_of(by_device,
                             [](const auto& flags) { return at::stack(flags.second).any().item().toBool(); });
}

}  // namespace

void defer(const Call& call, const Bound& bound, c10::IValue* arguments) {
  if (bound.range.highest < bound.range.lowest) return;  // no value is safe in an empty axis; torch checks that first
  auto& open = lasting<OpenChecks>();
  if (open.checks.size() >= kMostOpenChecks || open.bytes > kMostOpenBytes) settle_deferred();
  const at::Tensor safe = rules::made_safe(bound.values, bound.range);
  c10::IValue& argument = arguments[bound.argument];
  OpenCheck check{&call.operation, bound, tape().operand(bound.item < 0 ? argument.toTensor() : bound.values),
                  current_site(), safe.ne(bound.values).any()};
  check.bound.values = bound.values.clone();
  open.bytes += safe.nbytes();
  open.checks.push_back(std::move(check));
  if (bound.item >= 0) {
    auto list = argument.toList().copy();
    list.set(bound.item, safe);
    argument = list;
  } else if (!bound.is_silent || bound.kind == Bound::Kind::Label) {
    argument = safe;
  }
}

void settle_deferred() {
  const std::vector<OpenCheck> checks = std::exchange(lasting<OpenChecks>(), {}).checks;
  if (!any_tripped(checks)) return;
  for (const OpenCheck& check : checks) {
    if (!check.tripped.item<bool>()) continue;
    const auto diagnosis = check_bound(*check.operation, check.bound, check.seen, check.site);
    if (!diagnosis) continue;
    if (check.bound.is_silent) {
      warn(*diagnosis);
    } else {
      remember_failure(diagnosis->finding.message, *diagnosis);
      throw Stop(diagnosis->finding.message);
    }
  }
}

}  // namespace candor::guard
