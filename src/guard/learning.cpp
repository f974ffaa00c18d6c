#include "guard/learning.h"

#include <fmt/format.h>

#include <bit>
#include <unordered_map>
#include <unordered_set>

#include "diag/phrases.h"
#include "guard/births.h"
#include "guard/graph.h"
#include "guard/leaves.h"
#include "guard/optimizer_log.h"
#include "guard/settings.h"

namespace candor::guard {
namespace {

constexpr int64_t kLeastPassesWithoutStep = 8;

struct Parameter {
  WeakTensor tensor;
  const c10::StorageImpl* storage = nullptr;
  int64_t order = 0;
  int64_t steps = 0;   // of an optimizer that holds it
  int64_t passes = 0;  // that were studied, and gave it a gradient
  bool has_had_gradient = false;
  bool has_changed = false;
  bool is_behind_step_function = false;  // so a gradient of zero counts as none
  int64_t version = 0;
  at::Tensor checksum;
  std::thread::id thread;       // which alone may read its gradient
  std::optional<SiteNote> cut;  // where it was used, and why no gradient came back
  // From Python, while the model is still alive.
  bool is_looked_up = false;
  std::string name;
  bool is_training = false, is_in_an_optimizer = false;

  [[nodiscard]] bool lacks_gradient() const { return steps > 1 && !has_had_gradient && cut && !has_changed; }
  [[nodiscard]] bool is_trained() const { return steps > 0 && has_had_gradient; }
  [[nodiscard]] bool is_cut_off() const { return passes == 0 || is_behind_step_function; }
  [[nodiscard]] bool lacks_update() const { return steps == 0 && passes > 1 && has_had_gradient && !has_changed; }
};

struct Learning {
  std::unordered_map<const c10::TensorImpl*, Parameter> parameters;
  std::vector<Parameter*> outside;  // in a graph, but so far in no step
  int64_t passes = 0;
  Site backward, step;
};

Parameter& entry_for(const at::Tensor& tensor) {
  auto& parameters = lasting<Learning>().parameters;
  const auto [entry, is_new] = parameters.try_emplace(tensor.unsafeGetTensorImpl());
  if (is_new) entry->second = {.tensor = WeakTensor(tensor), .order = static_cast<int64_t>(parameters.size())};
  entry->second.storage = tensor.storage().unsafeGetStorageImpl();
  return entry->second;
}

void follow_outsiders(bool compares_values) {
  std::erase_if(lasting<Learning>().outside, [&](Parameter* parameter) {
    const at::Tensor tensor = parameter->tensor.lock();
    if (!is_plain(tensor) || parameter->steps > 0) return true;
    if (parameter->thread != std::this_thread::get_id()) return false;
    parameter->has_had_gradient |= tensor.grad().defined();
    parameter->has_changed |= tensor._version() != parameter->version ||
                              (compares_values && !checksum_of(tensor).cpu().equal(parameter->checksum.cpu()));
    return parameter->has_changed;
  });
}

// An optimizer skips a parameter that has no gradient. If it changes all the same, the program updates it by a rule of
// its own, as with the moving average of a codebook.
void follow_starved() {
  for (auto& [key, parameter] : lasting<Learning>().parameters) {
    if (!parameter.lacks_gradient() || parameter.passes > 0 || parameter.thread != std::this_thread::get_id()) continue;
    const at::Tensor tensor = parameter.tensor.lock();
    parameter.has_changed = is_plain(tensor) && !checksum_of(tensor).cpu().equal(parameter.checksum.cpu());
  }
}

void look_up_suspects(bool again) {
  follow_starved();
  const bool is_any_idle = std::ranges::any_of(lasting<Learning>().parameters,
                                               [](const auto& entry) { return entry.second.lacks_update(); });
  std::vector<Parameter*> suspects;
  Words storages;
  for (auto& [key, parameter] : lasting<Learning>().parameters) {
    if (!parameter.lacks_gradient() && !parameter.lacks_update() && !(is_any_idle && parameter.is_trained())) continue;
    if ((parameter.is_looked_up && !again) || !parameter.tensor.lock().defined()) continue;
    suspects.push_back(&parameter);
    storages.push_back(address_text(parameter.storage));
  }
  if (suspects.empty()) return;
  const Words facts = ask("parameters", storages);
  for (size_t i = 0; i < suspects.size(); ++i) {
    if (!suspects[i]->is_looked_up) suspects[i]->is_training = !facts.at(3 * i + 1).empty();
    suspects[i]->name = facts.at(3 * i);
    suspects[i]->is_in_an_optimizer |= !facts.at(3 * i + 2).empty();
    suspects[i]->is_looked_up = true;
  }
}

// A parameter whose result is simply dropped, as BERT's pooler often is, does no harm and is not marked.
void find_cuts(const BackwardPass& pass) {
  std::unordered_map<const c10::StorageImpl*, Parameter*> starved;
  for (auto& [key, parameter] : lasting<Learning>().parameters) {
    if (parameter.steps > 0 && !parameter.has_had_gradient) starved[parameter.storage] = &parameter;
  }
  if (starved.empty()) return;
  const auto mark = [&](const Record& record, const char* cause) {
    for (const Operand& input : record.inputs) {
      const auto found = starved.find(input.key());
      if (found == starved.end() || !input.requires_grad || found->second->cut) continue;
      const at::Tensor tensor = found->second->tensor.lock();
      if (!is_plain(tensor)) continue;
      found->second->cut = {record.site, cause};
      found->second->checksum = checksum_of(tensor);
      found->second->thread = std::this_thread::get_id();
    }
  };
  // A rebuilt scalar is usually a constant, unless nothing at all is being trained.
  const bool is_any_trained =
      std::ranges::any_of(lasting<Learning>().parameters, [](const auto& entry) { return entry.second.is_trained(); });
  RecordId last_from_python = 0;
  tape().walk_back(pass.root, [&](const Record& record) {
    if (record.id <= pass.previous_start) return false;
    if (record.operation->is_view && at::isFloatingType(record.outputs.at(0).type) &&
        (record.outputs[0].numel() > 1 || !is_any_trained)) {
      last_from_python = std::max(last_from_python, record.id);
    }
    mark(record, record.has_grad_mode
                     ? "its result reaches the loss only through detach(), .data, or an operation with no gradient"
                     : "it runs under torch.no_grad()");
    return true;
  });
  for (RecordId id = pass.previous_start + 1; id < last_from_python; ++id) {
    const Record* record = tape().find(id);
    if (record != nullptr && record->has_grad_mode) {
      mark(*record, "the loss is computed from a tensor that was rebuilt from a list or an array after this line");
    }
  }
}

// These have a gradient, but it is 0 everywhere.
void find_step_functions(const std::vector<Parameter*>& newcomers, const BackwardPass& pass) {
  if (newcomers.empty()) return;
  std::unordered_map<const c10::StorageImpl*, const Record*> behind;
  std::unordered_set<RecordId> seen;
  tape().walk_back(pass.root, [&](const Record& step) {
    if (step.id <= pass.previous_start || !step.is_in_graph()) return false;
    if (!step.is({"round", "floor", "ceil", "trunc", "sign"})) return true;
    behind.try_emplace(step.inputs[0].key(), &step);
    tape().walk_back(step.inputs[0], [&](const Record& record) {
      if (record.id <= pass.previous_start || !record.is_in_graph() || !seen.insert(record.id).second) return false;
      for (const Operand& input : record.inputs) behind.try_emplace(input.key(), &step);
      return true;
    });
    return false;
  });
  for (Parameter* parameter : newcomers) {
    const auto found = behind.find(parameter->storage);
    if (found == behind.end()) continue;
    parameter->is_behind_step_function = true;
    parameter->cut = {found->second->site,
                      fmt::format("the gradient of {} is 0 everywhere", found->second->operation->name)};
  }
}

// As in style transfer: what is trained belongs to no module, and the model only judges it.
bool trains_only_inputs() {
  bool is_any_trained = false;
  for (const auto& [key, parameter] : lasting<Learning>().parameters) {
    if (parameter.is_trained() && (!parameter.is_looked_up || !parameter.name.empty())) return false;
    is_any_trained |= parameter.is_trained();
  }
  return is_any_trained;
}

std::vector<const Parameter*> suspects_where(const std::function<bool(const Parameter&)>& is_suspect) {
  std::vector<const Parameter*> found;
  for (const auto& [key, parameter] : lasting<Learning>().parameters) {
    if (!parameter.name.empty() && parameter.is_training && is_suspect(parameter)) found.push_back(&parameter);
  }
  std::ranges::sort(found, {}, &Parameter::order);
  return found;
}

std::string names_of(const std::vector<const Parameter*>& parameters) {
  Words names;
  for (const Parameter* parameter : parameters) names.push_back(parameter->name);
  return quoted_list(names, 4) + (names.size() == 1 ? " gets" : " get");
}

}  // namespace

void study_backward(const at::Tensor& root, const BackwardPass& pass) {
  auto& learning = lasting<Learning>();
  learning.backward = pass.site;
  const std::vector<at::Tensor> leaves = graph_of(root).leaves;
  review_leaves(leaves, pass);
  std::vector<Parameter*> newcomers;
  for (const at::Tensor& leaf : leaves) {
    if (!is_plain(leaf)) continue;
    Parameter& parameter = entry_for(leaf);
    if (parameter.passes++ > 0 || parameter.steps > 0) continue;
    parameter.thread = std::this_thread::get_id();
    parameter.version = leaf._version();
    parameter.checksum = checksum_of(leaf);
    learning.outside.push_back(&parameter);
    newcomers.push_back(&parameter);
  }
  find_step_functions(newcomers, pass);
  find_cuts(pass);
  if (++learning.passes == kLeastPassesWithoutStep) {
    follow_outsiders(true);
    look_up_suspects(false);
  }
}

void study_step(const std::vector<at::Tensor>& parameters, const Site& site, int64_t step) {
  lasting<Learning>().step = site;
  for (const at::Tensor& tensor : parameters) {
    if (!tensor.requires_grad()) continue;
    Parameter& parameter = entry_for(tensor);
    ++parameter.steps;
    if (parameter.has_had_gradient || !tensor.grad().defined()) continue;
    parameter.has_had_gradient =
        !parameter.is_behind_step_function || !is_plain(tensor.grad()) || tensor.grad().any().item<bool>();
  }
  const bool is_due = step > 1 && std::has_single_bit(static_cast<uint64_t>(step));
  follow_outsiders(is_due);
  if (is_due) look_up_suspects(false);
}

void judge_learning(const std::optional<Diagnosis>& stalled, bool has_stepped) {
  auto& learning = lasting<Learning>();
  if (!has_stepped && (learning.passes < kLeastPassesWithoutStep || has_backward_overflowed())) return;
  follow_outsiders(true);
  look_up_suspects(true);
  const auto starved = suspects_where(&Parameter::lacks_gradient);
  const auto idle = suspects_where([&](const Parameter& parameter) {
    return parameter.lacks_update() && parameter.is_in_an_optimizer != has_stepped;
  });
  const bool is_cut_off = !starved.empty() && starved[0]->is_cut_off();
  const bool has_constant_loss = has_warned(Code::TargetsIgnored) || has_warned(Code::SoftmaxAxis);
  if (!idle.empty() && !trains_only_inputs()) {
    warn({.finding = {.code = Code::NoUpdate,
                      .message = names_of(idle) + " gradients, but no update",
                      .cause = has_stepped ? "no optimizer holds them" : "their optimizer's step() is never called",
                      .fix = has_stepped ? "build the optimizer from the finished model, with all layers registered "
                                           "in it; or freeze them with requires_grad_(False)"
                                         : "call step() after backward()"},
          .site = has_stepped ? learning.step : learning.backward});
  } else if (stalled && !is_cut_off && !has_constant_loss) {
    warn(*stalled);
  }
  if (is_cut_off) {
    warn(
        {.finding = {.code = Code::NoGradient,
                     .message = fmt::format("{} no gradient, though in the optimizer", names_of(starved)),
                     .cause = starved[0]->cut->note,
                     .fix = starved[0]->is_behind_step_function
                                ? "pass the gradient straight through, as in x + (x.round() - x).detach()"
                                : "keep the result a tensor with its graph; or freeze them with requires_grad_(False)"},
         .site = starved[0]->cut->site});
  }
}

}  // namespace candor::guard
