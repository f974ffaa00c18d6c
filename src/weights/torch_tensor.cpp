#include "weights/torch_tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "weights/elements.h"

namespace candor::weights {
namespace {

using Kind = Value::Kind;
using Sizes = std::span<const int64_t>;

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

// The arguments (storage, offset, shape, strides, ...) of the call that rebuilds the plain tensor inside `value`.
const Value& view_arguments(const std::string& name, const Value& value) {
  constexpr int kMostWrappers = 8;
  const Value* call = &value;
  for (int wrappers = 0; wrappers < kMostWrappers && is_tensor(*call); ++wrappers) {
    const bool is_subclass = call->text.starts_with("_rebuild_from_type");
    const std::string_view function = is_subclass ? call->argument(0).text : call->text;
    const Value& arguments = is_subclass ? call->argument(2) : *call->arguments;
    if (function == "_rebuild_tensor" || function == "_rebuild_tensor_v2") return arguments;
    if (function == "_rebuild_tensor_v3") {
      throw_unsupported(fmt::format("tensor {} has the type {}", shown(name), shown(arguments.item(6).text)));
    }
    if (function.starts_with("_rebuild_") && !function.starts_with("_rebuild_parameter")) {
      throw_unsupported(fmt::format("tensor {} is not a plain one: it is made by {}", shown(name), shown(function)));
    }
    // Before PyTorch 0.4, a Parameter kept its tensor in its state.
    call = arguments.items.empty() ? &call->attributes().item(0) : &arguments.item(0);
  }
  throw_damaged(fmt::format("parameter {} holds no tensor", shown(name)));
}

// Whether every element of a view that is not empty lies among the first `available`.
bool fits(uint64_t first, Sizes shape, Sizes strides, uint64_t available) {
  uint64_t last = first;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    uint64_t span = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &span) || __builtin_add_overflow(last, span, &last)) {
      return false;
    }
  }
  return last < available;
}

bool is_dense(Sizes shape, Sizes strides) {
  int64_t expected = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

// Returns the end of what it wrote.
char* gather(const char* from, Sizes shape, Sizes strides, int64_t width, char* to) {
  for (int64_t i = 0; i < shape[0]; ++i) {
    const char* source = from + i * strides[0] * width;
    to = shape.size() == 1 ? std::copy_n(source, width, to)
                           : gather(source, shape.subspan(1), strides.subspan(1), width, to);
  }
  return to;
}

}  // namespace

bool is_storage(const Value& value) { return value.kind == Kind::Persistent && value.argument(0).text == "storage"; }

// The id is ("storage", class, key, device, size), and in the legacy format also None or (key, first, size).
StorageId storage_id(const Value& storage) {
  if (!is_storage(storage)) throw_damaged("a tensor has no storage");
  const std::string_view class_name = storage.argument(1).text;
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
  if (!view.item(6).pairs.empty()) throw_unsupported(fmt::format("tensor {} is a negated view", shown(name)));
  const StorageId id = storage_id(view.item(0));
  StoredTensor tensor{.name = name, .element = id.element, .shape = counts_in(view.item(2))};
  const std::vector<int64_t> strides = counts_in(view.item(3));
  const int64_t size = dense_bytes(tensor.element, tensor.shape);
  if (size < 0 || strides.size() != tensor.shape.size()) {
    throw_damaged(fmt::format("tensor {} has an impossible shape", shown(name)));
  }
  budget.spend(sizeof tensor + sizeof(int64_t) * strides.size());

  SharedBytes storage = storages(id.key);
  if (size == 0) return tensor;
  const int64_t width = bytes_of(tensor.element);
  const uint64_t first = static_cast<uint64_t>(id.first) + static_cast<uint64_t>(count_in(view.item(1)));
  if (!fits(first, tensor.shape, strides, storage.bytes.size() / width)) {
    throw_damaged(fmt::format("tensor {} reaches past the end of its storage", shown(name)));
  }
  if (is_dense(tensor.shape, strides)) {
    tensor.bytes = storage.bytes.substr(first * width, size);
    tensor.owner = std::move(storage.owner);
  } else {
    const std::shared_ptr<char[]> dense = budget.allocate(size);
    gather(&storage.bytes[first * width], tensor.shape, strides, width, dense.get());
    tensor.bytes = std::string_view(dense.get(), size);
    tensor.owner = dense;
  }
  return tensor;
}

}  // namespace candor::weights
