#pragma once

#include <functional>
#include <span>

#include "recipes/caffe/definition/fields.h"

// The prototxt schema: Caffe's fields, and those of video-caffe's two branches and of py-R-FCN.
namespace candor::caffe {

// A message's fields, as "name:type" separated by spaces. A type is i (integer), u (unsigned), f (float), b (boolean),
// s (string), A|B|C (an enum, in numeric order) or @message. A final * marks a repeated field.
struct MessageSchema {
  std::string_view name;
  std::string_view fields;
};
std::span<const MessageSchema> message_schemas();

using KnowsType = std::function<bool(const std::string& layer_type)>;

// Reports each field under `message` that is unknown, duplicated or of the wrong type, and clears its name. It gives
// booleans and enums their canonical spelling. A layer of an unknown type may have any *_param fields.
void apply_schema(ProtoField& message, std::string_view schema, const KnowsType& knows_type, Findings& findings);

// Whether apply_schema() found a fault in `message`. Faults inside an embedded net do not count.
bool is_flawed(const ProtoField& message);

}  // namespace candor::caffe
