#include <fmt/format.h>

#include <cmath>
#include <span>

#include "diag/phrases.h"
#include "weights/elements.h"
#include "weights/torch7_modules.h"

namespace candor::weights::torch7 {
namespace {

float from_half(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? size : -size;
}

float next_float(ByteReader& reader, Element element) {
  if (element == Element::Float16) return from_half(reader.number<uint16_t>());
  return element == Element::Float32 ? reader.number<float>() : static_cast<float>(reader.number<double>());
}

}  // namespace

int64_t size_of(const std::string& name, const Value& tensor, size_t axes, size_t axis) {
  const std::vector<int64_t> shape = tensor.shape();
  constexpr int64_t kLargest = INT32_MAX;  // so that a few times a size cannot overflow
  if (shape.size() == axes && shape[axis] > 0 && shape[axis] <= kLargest) return shape[axis];
  throw OtherNet(fmt::format("for {} it has {}", name, named(tensor)));
}

std::vector<float> floats_of(const std::string& name, const Value& tensor, const std::vector<int64_t>& shape,
                             MemoryBudget& budget) {
  const Element element = tensor.element;
  const bool is_floating = element == Element::Float16 || element == Element::Float32 || element == Element::Float64;
  if (tensor.kind != Value::Kind::Tensor || !is_floating || tensor.shape() != shape) {
    throw OtherNet(fmt::format("for {} it has {}, not floats of {}", name, named(tensor), shape_text(shape)));
  }
  if (dense_bytes(Element::Float64, shape) < 0 || tensor.layout.back() == 0) {
    throw_damaged(fmt::format("tensor {} has an impossible shape or offset", shown(name)));
  }
  StoredTensor dense{.name = name, .element = element, .shape = shape};
  const std::span strides = std::span(tensor.layout).subspan(shape.size(), shape.size());
  fill_from_view(dense, {.bytes = tensor.items.back()->bytes}, tensor.layout.back() - 1, strides, budget);

  const size_t count = dense.bytes.size() / bytes_of(element);
  budget.spend(count * sizeof(float));
  std::vector<float> values(count);
  ByteReader reader(dense.bytes);
  for (float& value : values) value = next_float(reader, element);
  return values;
}

}  // namespace candor::weights::torch7
