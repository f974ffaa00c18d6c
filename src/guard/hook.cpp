#include "guard/hook.h"

#include <torch/library.h>

#include "guard/births.h"
#include "guard/deferred.h"
#include "guard/failure.h"
#include "guard/graph.h"
#include "guard/retention.h"
#include "guard/settings.h"
#include "guard/shortcuts.h"
#include "guard/verify.h"

namespace candor::guard {
namespace {

std::string message_of(const std::exception& error) {
  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  return torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
}

bool is_worth_scanning(const Operation& operation, const at::Tensor& tensor) {
  return operation.is_risky || is_cheap_to_scan(tensor);
}

void check_before(const Call& call, c10::IValue* arguments) {
  if (!call.operation.is_bounded || !call.arguments[0].isTensor()) return;
  // On the CPU, the kernel's own exception serves. Only a kernel that checks nothing needs a look beforehand.
  const bool is_remote_call = is_remote(call.arguments[0].toTensor());
  if (!is_remote_call && !call.operation.checks_nothing && !(call.operation.is_loss && are_labels_counted())) return;
  for (const Bound& bound : bounds_of(call)) {
    if (!is_remote_call && !bound.is_silent && bound.kind != Bound::Kind::Label) continue;
    const Gil gil;
    if (is_remote_call) {
      defer(call, bound, arguments);
    } else if (!bound.is_silent) {
      count_labels(bound);
    } else if (const auto diagnosis = check_bound(
                   call.operation, bound, tape().operand(arguments[bound.argument].toTensor()), current_site())) {
      warn(*diagnosis);
    }
  }
}

// What an operation wrote, and what is known of its flaws.
class Outcome {
 public:
  Outcome(const Call& call, c10::ArrayRef<c10::IValue> results) : call_(call), results_(results) {
    for_each_tensor(results, [&](const at::Tensor& output) {
      if (is_plain(output)) outputs_.push_back(&output);
    });
  }

  // Needs no GIL, and most operations of a backward pass need nothing more.
  void scan(bool all, bool may_wait = false) {
    flaws_.clear();
    is_scanned_ = true;
    for (const at::Tensor* output : outputs_) {
      const bool is_wanted = all || is_worth_scanning(call_.operation, *output);
      const bool is_read = output->is_floating_point() && is_wanted && (may_wait || !is_remote(*output));
      flaws_.push_back(is_read ? flaw_in(*output) : Flaw::None);
      is_scanned_ &= is_read || !output->is_floating_point();
    }
  }

  [[nodiscard]] bool is_flawed() const { return std::ranges::count(flaws_, Flaw::None) != std::ssize(flaws_); }

  [[nodiscard]] bool needs_witness() const {
    return call_.operation.is_risky && !outputs_.empty() && outputs_[0]->is_floating_point() && is_remote(*outputs_[0]);
  }

  void record(std::optional<uint64_t> node, Flaw flaw_before) {
    bool has_tainted_input = false;
    bool may_wait = false;  // a device is waited for to follow a known accident, and not the Inf of a mask
    if (!is_scanned_ && is_anything_tainted()) {
      for_each_tensor(call_.arguments, [&](const at::Tensor& input) {
        has_tainted_input |= is_tainted(input);
        may_wait |= is_tainted_by_accident(input);
      });
    }
    if (has_tainted_input) scan(true, may_wait);
    if (node && !is_flawed() && !needs_witness()) return;
    Record passing;
    Record& record = node && !needs_witness() ? passing : tape().add(call_, results_);
    if (record.id == 0) tape().fill(record, call_, results_);
    if (node) record.sequence = *node + 1;
    record.is_scanned = is_scanned_;
    if (needs_witness()) record.witness = outputs_[0]->sum(at::kFloat);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (flaws_[i] != Flaw::None) {
        note_flaw(record, i, flaws_[i], flaw_before);
      } else if (is_scanned_) {
        note_clean(*outputs_[i]);
      }
    }
    if (!node) sample_graph(call_, record);
  }

 private:
  const Call& call_;
  c10::ArrayRef<c10::IValue> results_;
  c10::SmallVector<const at::Tensor*, 4> outputs_;
  c10::SmallVector<Flaw, 4> flaws_;
  bool is_scanned_ = false;
};

void look_at_view(const Call& call, c10::ArrayRef<c10::IValue> results) {
  const Gil gil;
  if (call.operation.name != "squeeze") {
    tape().add(call, results);
  } else if (call.arguments.size() == 1) {
    note_squeeze(call.arguments[0].toTensor());
  }
}

void look_at_read(const Call& call, const c10::IValue& number) {
  const Gil gil;
  note_read(call.arguments[0].toTensor(), number);
  settle_deferred();  // the program has just waited for the device anyway
  check_read(call.arguments[0].toTensor(), number);
}

bool leaves_device(const Call& call) {
  return call.operation.overwrites && call.operation.name == "copy" && call.arguments[0].toTensor().is_cpu() &&
         call.arguments[1].isTensor() && is_remote(call.arguments[1].toTensor());
}

void look_after(const Call& call, c10::ArrayRef<c10::IValue> results, Flaw flaw_before) {
  if (call.operation.is_view) return look_at_view(call, results);
  if (call.operation.name == "local_scalar_dense") return look_at_read(call, results[0]);
  if (leaves_device(call)) {
    const Gil gil;
    settle_deferred();  // or what a clamped index gave could be used
  }
  const std::optional<uint64_t> node = at::GradMode::is_enabled() ? std::nullopt : running_node();
  Outcome outcome(call, results);
  outcome.scan(false);
  if (node && !outcome.is_flawed() && !outcome.needs_witness() && !is_anything_tainted()) return;
  const Gil gil;
  outcome.record(node, flaw_before);
}

// The flaw of a tensor that is about to be changed in place.
Flaw flaw_before(const Call& call) {
  if (!call.operation.is_in_place || call.operation.overwrites || !call.arguments[0].isTensor()) return Flaw::None;
  const at::Tensor& self = call.arguments[0].toTensor();
  if (!self.is_floating_point() || is_remote(self)) return Flaw::None;
  if (!is_worth_scanning(call.operation, self)) {
    if (!is_anything_tainted()) return Flaw::None;
    if (const Gil gil; !is_tainted(self)) return Flaw::None;
  }
  return flaw_in(self);
}

class Watcher : public c10::OperatorKernel {
 public:
  // A composite is run directly, since no kernel lies below it.
  Watcher(Operation operation, bool is_composite) : operation_(std::move(operation)), is_composite_(is_composite) {}

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, c10::Stack* stack) const {
    // Threads that Python has never seen belong to torch's pools, and must not wait for the GIL.
    if (this_thread.depth > 0 || !settings.is_active || PyGILState_GetThisThreadState() == nullptr) {
      return run(handle, keys, stack);
    }
    const size_t first = stack->size() - operation_.schema->arguments().size();
    bool are_plain = true;
    for_each_tensor(c10::ArrayRef(*stack).slice(first), [&](const at::Tensor& input) { are_plain &= is_plain(input); });
    if (!are_plain) return run(handle, keys, stack);

    const Call call{operation_, {stack->begin() + static_cast<ptrdiff_t>(first), stack->end()}};
    const bool is_watched = !this_thread.is_quiet && !is_composite_;
    Flaw flaw = Flaw::None;
    if (is_watched && (operation_.is_bounded || operation_.is_in_place)) {
      const Unwatched unwatched;
      shielded([&] {
        check_before(call, stack->data() + first);
        flaw = flaw_before(call);
      });
    }
    run_or_explain(handle, keys, stack, call);
    if (!is_watched) return;
    const Unwatched unwatched;
    if (settings.verifies && operation_.is_verified) shielded([&] { verify_once(handle, keys & kBelowHook, call); });
    shielded([&] { look_after(call, c10::ArrayRef(*stack).slice(first), flaw); });
  }

 private:
  void run(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, c10::Stack* stack) const {
    if (is_composite_) return handle.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, *stack);
    handle.redispatchBoxed(keys & kBelowHook, stack);
  }

  void run_or_explain(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, c10::Stack* stack,
                      const Call& call) const {
    try {
      std::optional<Inside> inside;
      if (!is_composite_) inside.emplace();  // a composite's parts are watched, and a kernel's are not
      run(handle, keys, stack);
    } catch (const std::exception& error) {
      const Unwatched unwatched;
      const Gil gil;
      shielded([&] { note_failed_call(call, message_of(error)); });
      throw;
    }
  }

  Operation operation_;
  bool is_composite_;
};

}  // namespace

void install_hook() {
  static auto* const library = new torch::Library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto handle = dispatcher.findOp(name);
    auto operation = handle && name.getNamespace() == "aten" ? classify(*handle) : std::nullopt;
    if (!operation) continue;
    // one_hot checks its labels before any of its parts runs, so it is met higher up.
    const bool is_composite = operation->name == "one_hot";
    const auto watcher = [&] { return std::make_unique<Watcher>(*operation, is_composite); };
    auto shortcut = shortcut_for(*handle, c10::BoxedKernel::makeFromFunctor(watcher()));
    auto kernel = shortcut ? std::move(*shortcut) : torch::CppFunction::makeFromBoxedFunctor(watcher());
    library->impl(c10::toString(name).c_str(),
                  torch::dispatch(is_composite ? c10::DispatchKey::AutogradCPU : c10::DispatchKey::BackendSelect,
                                  std::move(kernel)));
  }
}

void note_own_failure(const std::exception& error) {
  const Gil gil;
  const std::string what = message_of(error);
  try {
    note_limit("one of the guard's checks failed, and was skipped: " + what.substr(0, what.find('\n')),
               "please report this, with the version of torch");
  } catch (const std::exception&) {
    std::fprintf(stderr, "candor: the guard failed: %s\n", what.c_str());
  }
}

}  // namespace candor::guard
