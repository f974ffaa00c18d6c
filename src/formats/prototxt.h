#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/text_file.h"

// A parser for protobuf's text format that needs no schema. Every name and value has an Origin.
namespace candor {

struct ProtoField {
  enum class Kind : std::uint8_t { Message, Word, Text };

  Sourced<std::string> name;
  Kind kind = Kind::Message;
  Sourced<std::string> value;      // a number or an identifier as written, or a string without quotes and escapes
  std::vector<ProtoField> fields;  // a message's fields in file order; a list gives one field for each item
  mutable bool was_read = false;   // set by the caller, to find the fields that nothing reads
};

// Parses the file as one message. Throws Fault: file-malformed.
ProtoField parse_prototxt(const TextFile& file);

// Serialises a message's fields on one line, which parses back to the same fields.
std::string prototxt_line(const ProtoField& message);

}  // namespace candor
