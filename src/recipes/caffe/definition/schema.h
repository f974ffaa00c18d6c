#pragma once

#include <functional>
#include <span>

#include "recipes/caffe/definition/fields.h"

// The fields that Caffe knows, with those of video-caffe's two branches and of py-R-FCN.
namespace candor::caffe {

// Each message's fields, as "name:type" with spaces between. A type is i (integer), u (from 0), f (number), b
// (boolean), s (text), A|B|C (choices, by their numbers) or @message; a final * lets it repeat.
struct MessageSchema {
  std::string_view name;
  std::string_view fields;
};
std::span<const MessageSchema> message_schemas();

using KnowsType = std::function<bool(const std::string& layer_type)>;

// Reports each field under `message` that is unknown, repeated or of the wrong type, and blanks its name. Booleans
// and choices get their usual spelling. A layer of an unknown type may have parameters of its own.
void apply_schema(ProtoField& message, std::string_view schema, const KnowsType& knows_type, Findings& findings);

// Whether apply_schema() found a fault in it, other than inside a net.
bool is_flawed(const ProtoField& message);

}  // namespace candor::caffe
