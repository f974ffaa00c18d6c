#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "weights/python_values.h"
#include "weights/torch_tensor.h"

namespace candor::weights {
namespace {

using Kind = Value::Kind;

constexpr size_t kDeepest = 200;
// Each value and member that is visited is charged to the memory budget, so that it bounds the time as well.
constexpr size_t kBytesPerValue = 64;
constexpr size_t kBytesPerMember = 8;

// A key that is neither a string nor a number, such as a Parameter, is named by its position.
std::string key_text(const Value& key, size_t position) {
  if (key.kind == Kind::Text || key.kind == Kind::Bytes) return std::string(key.text);
  if (key.kind == Kind::Integer) return std::to_string(key.integer);
  if (const auto number = number_of(key)) return fmt::format("{}", *number);
  return std::to_string(position);
}

class Flattener {
 public:
  Flattener(const StorageSource& storages, MemoryBudget& budget) : storages_(storages), budget_(budget) {}

  WeightFile run(const Value& root) && {
    visit(root, "", "");
    return std::move(file_);
  }

 private:
  // `prefix` is prepended to the names of the values inside `value`.
  void visit(const Value& value, const std::string& name, const std::string& prefix) {
    budget_.spend(kBytesPerValue + name.size() + value.text.size());
    if (is_tensor(value)) {
      if (!tensor_names_.insert(name).second) throw_unsupported("two tensors are named " + shown(name));
      file_.tensors.push_back(read_tensor(name, value, storages_, budget_));
    } else if (const auto number = number_of(value)) {
      file_.numbers[name] = *number;
    } else if (value.kind == Kind::Text) {
      file_.texts[name] = value.text;
    } else if (std::ranges::count(ancestors_, &value) == 0) {  // skips a cyclic reference
      if (ancestors_.size() == kDeepest) throw_beyond_limit(fmt::format("its values nest over {} deep", kDeepest));
      ancestors_.push_back(&value);
      visit_members(value, prefix);
      ancestors_.pop_back();
    }
  }

  void visit_members(const Value& value, const std::string& prefix) {
    const Value& attributes = value.attributes();
    if (member(attributes, "_parameters") != nullptr && member(attributes, "_modules") != nullptr) {
      visit_module(attributes, prefix);
      return;
    }
    size_t position = 0;
    for (const Value* item : items_of(value)) visit_member(*item, prefix + std::to_string(position++), '/');
    const Entries entries = charged_entries(value);
    visit_entries(entries, prefix, '/');
    // The attributes of a dictionary repeat its entries or, like a state_dict's _metadata, describe them.
    if (entries.empty() && value.text != "OrderedDict") visit_entries(charged_entries(attributes), prefix, '/');
  }

  void visit_module(const Value& attributes, const std::string& prefix) {
    std::set<std::string_view> transient;
    if (const Value* names = member(attributes, "_non_persistent_buffers_set")) {
      budget_.spend(kBytesPerValue * items_of(*names).size());
      for (const Value* name : items_of(*names)) transient.insert(name->text);
    }
    for (const std::string_view group : {"_parameters", "_buffers", "_modules"}) {
      const Value* members = member(attributes, group);
      if (members == nullptr) continue;
      Entries entries = charged_entries(*members);
      std::erase_if(entries, [&](const auto& entry) { return transient.contains(entry.first->text); });
      visit_entries(entries, prefix, '.');
    }
  }

  void visit_entries(const Entries& entries, const std::string& prefix, char separator) {
    size_t position = 0;
    for (const auto& [key, value] : entries) visit_member(*value, prefix + key_text(*key, position++), separator);
  }

  void visit_member(const Value& value, const std::string& name, char separator) {
    visit(value, name, name + separator);
  }

  Entries charged_entries(const Value& dictionary) {
    Entries entries = entries_of(dictionary);
    budget_.spend(kBytesPerMember * entries.size());
    return entries;
  }

  const Value* member(const Value& dictionary, std::string_view name) {
    for (const auto& [key, value] : charged_entries(dictionary)) {
      if (key->kind == Kind::Text && key->text == name) return value;
    }
    return nullptr;
  }

  const StorageSource& storages_;
  MemoryBudget& budget_;
  WeightFile file_;
  std::set<std::string> tensor_names_;
  std::vector<const Value*> ancestors_;
};

}  // namespace

WeightFile flatten(const Value& root, const StorageSource& storages, MemoryBudget& budget) {
  return Flattener(storages, budget).run(root);
}

}  // namespace candor::weights
