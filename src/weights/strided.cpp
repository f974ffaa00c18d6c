#include "weights/strided.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "weights/elements.h"

namespace candor::weights {
namespace {

using Sizes = std::span<const int64_t>;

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

void fill_from_view(StoredTensor& tensor, SharedBytes storage, uint64_t first, Sizes strides, MemoryBudget& budget) {
  const int64_t size = dense_bytes(tensor.element, tensor.shape);
  if (size == 0) return;
  const int64_t width = bytes_of(tensor.element);
  if (!fits(first, tensor.shape, strides, storage.bytes.size() / width)) {
    throw_damaged(fmt::format("tensor {} reaches past the end of its storage", shown(tensor.name)));
  }
  if (is_dense(tensor.shape, strides)) {
    budget.spend(size);  // whoever uses the tensors copies each, though they share a storage
    tensor.bytes = storage.bytes.substr(first * width, size);
    tensor.owner = std::move(storage.owner);
  } else {
    const std::shared_ptr<char[]> dense = budget.allocate(size);
    gather(&storage.bytes[first * width], tensor.shape, strides, width, dense.get());
    tensor.bytes = std::string_view(dense.get(), size);
    tensor.owner = dense;
  }
}

}  // namespace candor::weights
