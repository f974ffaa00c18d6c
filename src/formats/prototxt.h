#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/text_file.h"

// Protobuf's text format, with no schema. Every name and value knows its place.
namespace candor {

struct ProtoField {
  enum class Kind : std::uint8_t { Message, Word, Text };

  Sourced<std::string> name;
  Kind kind = Kind::Message;
  Sourced<std::string> value;      // a number or a name as written; a text without its quotes and escapes
  std::vector<ProtoField> fields;  // of a message, in the file's order. A list gives one for each item
  mutable bool was_read = false;   // for whoever interprets it
};

// The file as one message. Throws Fault: file-malformed.
ProtoField parse_prototxt(const TextFile& file);

// A message's fields on one line, which parses to the same.
std::string prototxt_line(const ProtoField& message);

}  // namespace candor
