#include "weights/torch_tensor.h"

#include <fmt/format.h>

#include <algorithm>

#include "weights/elements.h"

namespace candor::weights {
namespace {

using Kind = Value::Kind;

int64_t count_in(const Value& value) {
  if (value.kind != Kind::Integer || value.integer < 0) throw_damaged("a tensor's size or offset is not a count");
  return value.integer;
}

std::vector<int64_t> counts_in(const Value& list) {
  if (list.kind != Kind::List) throw_damaged("a tensor's shape is not a list");
  std::vector<int64_t> counts(list.items.size());
  std::ranges::transform(list.items, counts.begin(), [](const Value* item) { return count_in(*item); });
  return counts;
}

// Returns the arguments (storage, offset, shape, strides, ...) of the call that rebuilds the tensor inside `value`.
const Value& view_arguments(const std::string& name, const Value& value) {
  constexpr int kMostWrappers = 8;
  const Value* call = &value;
  for (int wrappers = 0; wrappers < kMostWrappers && is_tensor(*call); ++wrappers) {
    const bool is_subclass = call->text.starts_with("_rebuild_from_type");
    const std::string_view function = is_subclass ? call->argument(0).text : call->text;
    const Value& arguments = is_subclass ? call->argument(2) : *call->arguments;
    if (function == "_rebuild_tensor" || function == "_rebuild_tensor_v2" || function == "_rebuild_tensor_v3")
      return arguments;
    if (function.starts_with("_rebuild_") && !function.starts_with("_rebuild_parameter")) {
      throw_unsupported(fmt::format("tensor {} is not a plain one: it is made by {}", shown(name), shown(function)));
    }
    // Before PyTorch 0.4, a Parameter kept its tensor in its state.
    call = arguments.items.empty() ? &call->attributes().item(0) : &arguments.item(0);
  }
  throw_damaged(fmt::format("parameter {} holds no tensor", shown(name)));
}

}  // namespace

bool is_storage(const Value& value) { return value.kind == Kind::Persistent && value.argument(0).text == "storage"; }

// The id is ("storage", class, key, device, size), and in the legacy format also None or (key, first, size).
StorageId storage_id(const Value& storage) {
  if (!is_storage(storage)) throw_damaged("a tensor has no storage");
  const std::string_view class_name =
      storage.argument(1).text == "UntypedStorage" ? "ByteStorage" : storage.argument(1).text;
  const auto* type = std::ranges::find(kElementTypes, class_name, &ElementType::torch_storage);
  if (type == kElementTypes.end()) throw_unsupported("a tensor has the type " + shown(class_name));
  const Value& view = storage.argument(5);
  return {.key = storage.argument(2).text,
          .element = type->element,
          .first = view.kind == Kind::None ? 0 : count_in(view.item(1))};
}

bool is_tensor(const Value& value) {
  if (value.kind != Kind::Object || !value.module.starts_with("torch.")) return false;
  return value.text.starts_with("_rebuild_") || value.text == "Parameter" || value.text == "Variable";
}

StoredTensor read_tensor(const std::string& name, const Value& value, const StorageSource& storages,
                         MemoryBudget& budget) {
  const Value& view = view_arguments(name, value);
  // Newer dtypes use an untyped storage, and the dtype's name comes before the tensor's flags.
  const std::string_view type_name = view.item(6).text;
  if (!view.item(type_name.empty() ? 6 : 7).pairs.empty())
    throw_unsupported(fmt::format("tensor {} is a negated view", shown(name)));
  const auto* type = std::ranges::find(kElementTypes, type_name, &ElementType::torch_storage);
  if (!type_name.empty() && type == kElementTypes.end())
    throw_unsupported(fmt::format("tensor {} has the type {}", shown(name), shown(type_name)));
  const StorageId id = storage_id(view.item(0));
  StoredTensor tensor{
      .name = name, .element = type_name.empty() ? id.element : type->element, .shape = counts_in(view.item(2))};
  const std::vector<int64_t> strides = counts_in(view.item(3));
  const int64_t size = dense_bytes(tensor.element, tensor.shape);
  if (size < 0 || strides.size() != tensor.shape.size()) {
    throw_damaged(fmt::format("tensor {} has an impossible shape", shown(name)));
  }
  budget.spend(sizeof tensor + sizeof(int64_t) * strides.size());

  const uint64_t first = static_cast<uint64_t>(id.first) + static_cast<uint64_t>(count_in(view.item(1)));
  fill_from_view(tensor, storages(id.key), first, strides, budget);
  return tensor;
}

}  // namespace candor::weights
