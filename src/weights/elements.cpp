#include "weights/elements.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "diag/finding.h"
#include "diag/phrases.h"

namespace candor::weights {
namespace {

constexpr size_t kMostAxes = 64;

[[noreturn]] void throw_unfit(const Path& path, std::string cause) {
  throw Fault({.code = Code::WriteFailed,
               .where = {.file = path.string()},
               .message = fmt::format("'{}' cannot be written", path.string()),
               .cause = std::move(cause),
               .fix = "report this as a fault in candor"});
}

using Sizes = std::span<const int64_t>;

// Whether every element of a non-empty view lies within the first `available` elements of its storage.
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

int64_t bytes_of(Element element) { return type_of(element).bytes; }

StoredTensor float_tensor(std::string name, std::vector<int64_t> shape, std::vector<float> values) {
  const auto owner = std::make_shared<std::vector<float>>(std::move(values));
  return {.name = std::move(name),
          .shape = std::move(shape),
          .bytes = {reinterpret_cast<const char*>(owner->data()), owner->size() * sizeof(float)},
          .owner = owner};
}

int64_t dense_bytes(Element element, std::span<const int64_t> shape) {
  if (shape.size() > kMostAxes) return -1;
  int64_t bytes = bytes_of(element);
  for (const int64_t size : shape) {
    // An empty axis counts as 1 here, so that the strides of an empty tensor cannot overflow either.
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) return -1;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

void fill_from_view(StoredTensor& tensor, SharedBytes storage, uint64_t first, Sizes strides, MemoryBudget& budget) {
  const int64_t size = dense_bytes(tensor.element, tensor.shape);
  if (size == 0) return;
  const int64_t width = bytes_of(tensor.element);
  if (!fits(first, tensor.shape, strides, storage.bytes.size() / width)) {
    throw_damaged(fmt::format("tensor {} reaches past the end of its storage", shown(tensor.name)));
  }
  if (is_dense(tensor.shape, strides)) {
    budget.spend(size);  // the caller copies each tensor, even if several share a storage
    tensor.bytes = storage.bytes.substr(first * width, size);
    tensor.owner = std::move(storage.owner);
  } else {
    const std::shared_ptr<char[]> dense = budget.allocate(size);
    gather(&storage.bytes[first * width], tensor.shape, strides, width, dense.get());
    tensor.bytes = std::string_view(dense.get(), size);
    tensor.owner = dense;
  }
}

void check_writable(const Path& path, const WeightFile& file) {
  std::set<std::string_view> names;
  for (const StoredTensor& tensor : file.tensors) {
    if (!names.insert(tensor.name).second) throw_name_taken(path, tensor.name);
    if (std::cmp_not_equal(dense_bytes(tensor.element, tensor.shape), tensor.bytes.size())) {
      throw_unfit(path, fmt::format("tensor {} has {} bytes, which do not fit the shape {}", shown(tensor.name),
                                    tensor.bytes.size(), shape_text(tensor.shape)));
    }
  }
}

void throw_name_taken(const Path& path, std::string_view name) {
  throw_unfit(path, fmt::format("two values are named {}", shown(name)));
}

}  // namespace candor::weights
