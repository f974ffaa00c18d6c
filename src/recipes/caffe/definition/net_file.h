#pragma once

#include <map>
#include <memory>

#include "recipes/caffe/definition/places.h"
#include "recipes/caffe/definition/schema.h"

namespace candor::caffe {

using LayerText = std::shared_ptr<ProtoField>;

// A net's layers for all phases, upgraded to the current syntax.
struct NetFile {
  std::string name;
  Origin origin;
  std::vector<LayerText> layers;
  int64_t level = 0;
  std::vector<std::string> stages;
  Places places;
};

struct NetState {
  bool is_training = true;
  std::optional<int64_t> level;     // overrides the file's level
  std::vector<std::string> stages;  // are added to the file's stages
};

// The layers whose include and exclude rules match one NetState.
struct NetDefinition {
  std::string name;
  Origin origin;
  bool is_training = true;
  std::vector<LayerText> layers;
  Places places;
  std::map<std::string, Origin> tops_left_out;  // the tops of the excluded layers
};

// Throws Fault if the file can't be read or parsed, or is not a net.
NetFile read_net_file(const Path& path, const Places& places, const KnowsType& knows_type, Findings& findings);
// `net` must have passed the schema check.
NetFile net_from(const ProtoField& net, const Places& places, Findings& findings);

NetState state_from(const Fields& state, bool is_training);
NetDefinition select_layers(const NetFile& file, const NetState& state);

// Makes a field that was not parsed from a file.
ProtoField made_field(std::string name, ProtoField::Kind kind, std::string value, const Origin& origin);

}  // namespace candor::caffe
