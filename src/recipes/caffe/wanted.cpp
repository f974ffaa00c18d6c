#include "recipes/caffe/wanted.h"

#include "recipes/caffe/net/runner.h"
#include "recipes/caffe/options.h"

namespace candor::caffe {

const Node* hdf5_output_of(const Net& net) {
  const auto found = std::ranges::find(net.nodes, "HDF5Output", &Node::type_name);
  return found == net.nodes.end() ? nullptr : &*found;
}

std::vector<size_t> wanted_values(const Net& net, const Config& config) {
  std::vector<size_t> wanted;
  for (const std::string& name : listed_in(config, "blobs")) {
    if (!net.find(name))
      throw Fault({.code = Code::BlobUnknown,
                   .where = config.origin("blobs"),
                   .message = fmt::format("the net has no blob '{}'", name),
                   .fix = advice_among(name, net.blob_names())});
    wanted.push_back(*net.find(name));
  }
  if (!wanted.empty()) return wanted;
  if (const Node* writer = hdf5_output_of(net)) return writer->bottoms;
  for (size_t value = 0; value < net.values.size(); ++value) {
    const Node& writer = net.nodes[net.values[value].writer];
    if (!net.values[value].readers.empty() || writer.is_data()) continue;
    const bool compares = writer.type->role == LayerType::Role::Loss || writer.type_name == "Accuracy";
    const size_t shown = compares ? writer.bottoms[0] : value;
    if (std::ranges::count(wanted, shown) == 0) wanted.push_back(shown);
  }
  return wanted;
}

std::vector<std::string> needed_tops(const Net& net, const std::vector<size_t>& wanted) {
  const std::vector<bool> is_needed = needed_nodes(net, wanted);
  std::vector<std::string> tops;
  for (size_t index = 0; index < net.values.size(); ++index) {
    const Value& value = net.values[index];
    const bool is_read = std::ranges::any_of(value.readers, [&](size_t reader) { return is_needed[reader]; });
    if (net.nodes[value.writer].is_data() && (is_read || std::ranges::count(wanted, index) > 0))
      tops.push_back(value.name);
  }
  return tops;
}

}  // namespace candor::caffe
