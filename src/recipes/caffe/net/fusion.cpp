#include "recipes/caffe/net/fusion.h"

namespace candor::caffe {
namespace {

class Chain {
 public:
  Chain(const Net& net, const std::vector<size_t>& wanted, size_t first) : net_(net), wanted_(wanted), nodes_{first} {}

  // Appends the only reader of the chain's result, if it plays this part.
  bool extend(Layer::Part part) {
    const size_t result = net_.nodes[nodes_.back()].tops[0];
    const Value& value = net_.values[result];
    if (value.readers.size() != 1 || std::ranges::count(wanted_, result) > 0) return false;
    const Node& reader = net_.nodes[value.readers[0]];
    if (!reader.layer || reader.layer->part != part || std::ranges::count(reader.stops_gradient, true) > 0)
      return false;
    nodes_.push_back(value.readers[0]);
    return true;
  }

  // Appends a sum and its ReLU, and returns the sum's other term. That must be ready when the chain starts.
  std::optional<size_t> extend_by_residual() {
    const size_t result = net_.nodes[nodes_.back()].tops[0];
    if (!extend(Layer::Part::Sum)) return std::nullopt;
    const std::vector<size_t>& terms = net_.nodes[nodes_.back()].bottoms;
    const size_t other = terms[terms[0] == result ? 1 : 0];
    if (net_.values[other].writer < nodes_.front() && extend(Layer::Part::Relu)) return other;
    nodes_.pop_back();
    return std::nullopt;
  }

  [[nodiscard]] const std::vector<size_t>& nodes() const { return nodes_; }

 private:
  const Net& net_;
  const std::vector<size_t>& wanted_;
  std::vector<size_t> nodes_;
};

}  // namespace

std::vector<Fusion> fusions_of(const Net& net, const std::vector<size_t>& wanted) {
  std::vector<Fusion> fusions(net.nodes.size());
  for (size_t index = 0; index < net.nodes.size(); ++index) {
    const std::optional<Layer>& layer = net.nodes[index].layer;
    const bool is_norm = layer && layer->part == Layer::Part::Norm;
    if (!is_norm && (!layer || layer->part != Layer::Part::Product)) continue;
    Chain chain(net, wanted, index);
    Fusion& fusion = fusions[index];
    if (is_norm && chain.extend(Layer::Part::ChannelScale)) fusion.scale = chain.nodes().back();
    if (is_norm) fusion.residual = chain.extend_by_residual();
    fusion.rectifies = fusion.residual || chain.extend(Layer::Part::Relu);
    for (size_t i = 1; i < chain.nodes().size(); ++i)
      fusions[chain.nodes()[i]].passed = net.nodes[chain.nodes()[i - 1]].tops[0];
  }
  return fusions;
}

}  // namespace candor::caffe
