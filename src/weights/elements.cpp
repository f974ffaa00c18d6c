#include "weights/elements.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "diag/finding.h"
#include "diag/phrases.h"
#include "weights/malformed.h"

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

}  // namespace

int64_t bytes_of(Element element) { return type_of(element).bytes; }

int64_t dense_bytes(Element element, std::span<const int64_t> shape) {
  if (shape.size() > kMostAxes) return -1;
  int64_t bytes = bytes_of(element);
  for (const int64_t size : shape) {
    // An empty axis counts as 1 here, so that the strides of an empty tensor cannot overflow either.
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) return -1;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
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
