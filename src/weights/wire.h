#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Reads and writes protobuf's wire format, with no schema.
namespace candor::weights {

struct WireField {
  uint64_t number = 0;
  bool is_integer = false;
  uint64_t integer = 0;
  std::string_view bytes;  // the payload of a non-varint field: a string, a message, packed values or a fixed value
};

// This and append_integers() throw Malformed.
std::vector<WireField> wire_fields(std::string_view message);
// Appends the values of a repeated integer field, packed or not.
void append_integers(const WireField& field, std::vector<int64_t>& integers);

void put_varint(std::string& bytes, uint64_t value);
void put_integer(std::string& message, uint64_t number, uint64_t value);
void put_bytes(std::string& message, uint64_t number, std::string_view bytes);

}  // namespace candor::weights
