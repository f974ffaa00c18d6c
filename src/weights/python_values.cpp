#include "weights/python_values.h"

#include <algorithm>
#include <string>

namespace candor::weights {
namespace {

using Kind = Value::Kind;

// Under protocol 2, Python 3 writes bytes as a call that encodes a text as Latin-1.
std::string bytes_in(const Value& value) {
  if (value.kind != Kind::Object) return std::string(value.text);
  if (value.module != "_codecs") return {};
  const std::string_view utf8 = value.argument(0).text;
  std::string bytes;
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<uint8_t>(utf8[i]);
    const bool is_pair = lead >= 0x80 && i + 1 < utf8.size();
    bytes += static_cast<char>(is_pair ? lead << 6U | (static_cast<uint8_t>(utf8[++i]) & 0x3fU) : lead);
  }
  return bytes;
}

template <class Number>
std::optional<double> decoded(std::string_view bytes) {
  if (bytes.size() != sizeof(Number)) return std::nullopt;
  return static_cast<double>(ByteReader(bytes).number<Number>());
}

std::optional<double> numpy_number(const Value& dtype, std::string bytes) {
  if (dtype.attributes().item(1).text == ">") std::ranges::reverse(bytes);
  const std::string_view code = dtype.argument(0).text;
  if (code == "f8") return decoded<double>(bytes);
  if (code == "f4") return decoded<float>(bytes);
  if (code == "i8") return decoded<int64_t>(bytes);
  if (code == "i4") return decoded<int32_t>(bytes);
  if (code == "i2") return decoded<int16_t>(bytes);
  if (code == "i1") return decoded<int8_t>(bytes);
  if (code == "u8") return decoded<uint64_t>(bytes);
  if (code == "u4") return decoded<uint32_t>(bytes);
  if (code == "u2") return decoded<uint16_t>(bytes);
  if (code == "u1" || code == "b1") return decoded<uint8_t>(bytes);
  return std::nullopt;
}

std::optional<double> numpy_scalar(const Value& scalar) {
  constexpr size_t kLongestEncoding = 16;
  const Value& data = scalar.argument(1);
  if (std::max(data.text.size(), data.argument(0).text.size()) > kLongestEncoding) return std::nullopt;
  return numpy_number(scalar.argument(0), bytes_in(data));
}

void add_pairs(const Value& value, Entries& entries) {
  for (size_t i = 0; i < value.pairs.size(); i += 2) entries.emplace_back(value.pairs[i], value.pairs[i + 1]);
}

}  // namespace

std::optional<double> number_of(const Value& value) {
  if (value.kind == Kind::Integer) return static_cast<double>(value.integer);
  if (value.kind == Kind::Real) return value.real;
  if (value.kind == Kind::Object && value.module.starts_with("numpy") && value.text == "scalar") {
    return numpy_scalar(value);
  }
  return std::nullopt;
}

std::optional<Array> array_of(const Value& value) {
  if (value.kind != Kind::Object || !value.module.starts_with("numpy")) return std::nullopt;
  // Protocol 5 passes the parts as arguments, and the others as state.
  const bool is_buffer = value.text == "_frombuffer";
  if (!is_buffer && (value.text != "_reconstruct" || value.state == nullptr)) return std::nullopt;
  const Value& shape = is_buffer ? value.argument(2) : value.state->item(1);
  const Value& dtype = is_buffer ? value.argument(1) : value.state->item(2);
  const bool by_columns = is_buffer ? value.argument(3).text == "F" : value.state->item(3).integer != 0;
  const std::string bytes = bytes_in(is_buffer ? value.argument(0) : value.state->item(4));

  Array array;
  for (const Value* length : shape.items) array.shape.push_back(length->integer);
  if (array.shape.size() > 2) return std::nullopt;
  if (bytes.empty()) return std::ranges::count(array.shape, 0) > 0 ? std::optional(array) : std::nullopt;
  if (!has_at_most(array.shape, std::ssize(bytes)) || count_of(array.shape) == 0) return std::nullopt;
  const int64_t count = count_of(array.shape);
  const int64_t columns = by_columns && array.shape.size() == 2 ? array.shape[1] : 1;
  const size_t width = bytes.size() / count;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t stored = (i % columns * (count / columns)) + (i / columns);
    const auto number = numpy_number(dtype, bytes.substr(stored * width, width));
    if (!number) return std::nullopt;
    array.values.push_back(static_cast<float>(*number));
  }
  return array;
}

Entries entries_of(const Value& value) {
  Entries entries;
  if (value.module == "collections" && value.text == "Counter") add_pairs(value.argument(0), entries);
  if (value.module == "collections" && value.text == "OrderedDict") {
    // Python 2 passes the constructor a list of [key, value].
    for (const Value* pair : value.argument(0).items) entries.emplace_back(&pair->item(0), &pair->item(1));
  }
  add_pairs(value, entries);
  return entries;
}

const std::vector<const Value*>& items_of(const Value& value) {
  const bool wraps_a_list =
      value.kind == Kind::Object && (value.text == "set" || value.text == "frozenset" || value.text == "Size");
  return wraps_a_list ? value.argument(0).items : value.items;
}

}  // namespace candor::weights
