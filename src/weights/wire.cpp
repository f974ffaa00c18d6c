#include "weights/wire.h"

#include "weights/bytes.h"

namespace candor::weights {
namespace {

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

uint64_t take_varint(ByteReader& reader) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = reader.number<uint8_t>();
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw_damaged("it holds an integer of more than 64 bits");
}

WireField take_field(ByteReader& reader) {
  const uint64_t key = take_varint(reader);
  const uint64_t type = key & 7U;
  WireField field{.number = key >> 3U, .is_integer = type == kVarint};
  if (field.number == 0 || (type > kDelimited && type != kFixed32)) throw_damaged("it is no protobuf message");
  if (field.is_integer) {
    field.integer = take_varint(reader);
  } else {
    field.bytes = reader.take(type == kDelimited ? take_varint(reader) : type == kFixed64 ? 8 : 4);
  }
  return field;
}

}  // namespace

std::vector<WireField> wire_fields(std::string_view message) {
  constexpr size_t kMostFields = size_t{1} << 24U;
  size_t count = 0;  // counted before allocating, since a field takes up to twenty times its size in memory
  for (ByteReader reader(message); !reader.rest().empty(); take_field(reader)) {
    if (++count > kMostFields) throw_beyond_limit("a message in it has more than 16 million fields");
  }
  std::vector<WireField> fields(count);
  ByteReader reader(message);
  for (WireField& field : fields) field = take_field(reader);
  return fields;
}

void append_integers(const WireField& field, std::vector<int64_t>& integers) {
  if (field.is_integer) integers.push_back(static_cast<int64_t>(field.integer));
  for (ByteReader reader(field.bytes); !reader.rest().empty();)
    integers.push_back(static_cast<int64_t>(take_varint(reader)));
}

void put_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  bytes += static_cast<char>(value);
}

void put_integer(std::string& message, uint64_t number, uint64_t value) {
  put_varint(message, number << 3U | kVarint);
  put_varint(message, value);
}

void put_bytes(std::string& message, uint64_t number, std::string_view bytes) {
  put_varint(message, number << 3U | kDelimited);
  put_varint(message, bytes.size());
  message += bytes;
}

}  // namespace candor::weights
