#include "recipes/caffe/net/runner.h"

namespace candor::caffe {

std::vector<bool> needed_nodes(const Net& net, const std::vector<size_t>& wanted) {
  std::vector<bool> is_needed(net.nodes.size());
  for (const size_t value : wanted) is_needed[net.values[value].writer] = true;
  for (size_t index = net.nodes.size(); index-- > 0;) {
    if (!is_needed[index]) continue;
    for (const size_t bottom : net.nodes[index].bottoms) is_needed[net.values[bottom].writer] = true;
  }
  return is_needed;
}

Runner::Runner(const Net& net, const nn::Parameters& parameters, std::vector<size_t> wanted)
    : net_(net),
      wanted_(std::move(wanted)),
      last_uses_(net.values.size()),
      is_needed_(needed_nodes(net, wanted_)),
      fusions_(fusions_of(net, wanted_)) {
  for (const nn::Parameter& parameter : parameters.all()) parameters_[parameter.name] = &parameter;
  for (size_t index = 0; index < net.nodes.size(); ++index) {
    for (const size_t bottom : net.nodes[index].bottoms)
      last_uses_[bottom] = is_needed_[index] ? index : last_uses_[bottom];
  }
  for (const size_t value : wanted_) last_uses_[value] = net.nodes.size();
}

const Layer& Runner::layer_for(size_t index, const Tensors& bottoms) {
  const Node& node = net_.nodes[index];
  const auto is_as_planned = [&](const Tensor& bottom, size_t value) {
    return bottom.sizes() == at::IntArrayRef(*net_.values[value].shape);
  };
  if (std::ranges::equal(bottoms, node.bottoms, is_as_planned)) return *node.layer;
  std::vector<Shape> shapes;
  for (const Tensor& bottom : bottoms) shapes.push_back(bottom.sizes().vec());
  if (const auto known = remade_.find(index); known != remade_.end() && known->second.first == shapes)
    return known->second.second;
  try {
    Findings warnings;
    const LayerSpec spec = net_.spec_of(node, shapes, warnings);
    Layer layer = node.type->make(spec);
    if (!std::ranges::equal(layer.blobs, node.layer->blobs, {}, &BlobSpec::shape, &BlobSpec::shape))
      spec.refuse_shape(0, "and the layer's weights are for " + shape_text(*net_.values[node.bottoms[0]].shape),
                        "give inputs of the size that the net was made for");
    return (remade_[index] = {shapes, std::move(layer)}).second;
  } catch (const Fault& fault) {
    Finding finding = fault.finding();
    finding.where.layer = node.name;
    throw Fault(finding);
  }
}

Tensors Runner::blobs_of(size_t index, const Layer& layer) const {
  Tensors blobs;
  for (size_t i = 0; const std::string& name : net_.nodes[index].parameters) {
    const Tensor& value = parameters_.at(name)->value;
    const Shape& shape = layer.blobs[i++].shape;
    blobs.push_back(value.sizes() == at::IntArrayRef(shape) ? value : value.reshape(shape));
  }
  return blobs;
}

Tensors Runner::run_node(size_t index, const Tensors& values, const nn::StepContext& context) {
  const Node& node = net_.nodes[index];
  const Fusion& fusion = fusions_[index];
  if (fusion.passed) return {values[*fusion.passed]};
  Tensors bottoms;
  for (size_t i = 0; i < node.bottoms.size(); ++i) {
    const Tensor& value = values[node.bottoms[i]];
    bottoms.push_back(node.stops_gradient[i] ? value.detach() : value);
    if (node.type->role != LayerType::Role::AnyPrecision) bottoms.back() = bottoms.back().to(at::kFloat);
  }
  const Layer& layer = layer_for(index, bottoms);
  const Tensors blobs = blobs_of(index, layer);
  Pass pass{context, node.name, bottoms, blobs, states[index], fusion.rectifies};
  if (fusion.scale) pass.scale_blobs = blobs_of(*fusion.scale, *net_.nodes[*fusion.scale].layer);
  if (fusion.residual) pass.residual = values[*fusion.residual];
  if (layer.target) {
    const Value& labels = net_.values[node.bottoms[layer.target->bottom]];
    // Checking the labels again is cheap on the CPU, but would force a synchronisation on a GPU.
    pass.trusts_labels = labels.lineage && !context.device.is_cpu() &&
                         net_.nodes[net_.values[*net_.find(labels.lineage->top)].writer].type_name != "Input";
    pass.cuts_fractions = net_.nodes[labels.writer].type_name == "DummyData";
  }
  return layer.forward(pass);
}

Tensors Runner::run(const Blobs& inputs, const nn::StepContext& context) {
  Tensors values(net_.values.size());
  for (size_t index = 0; index < net_.nodes.size(); ++index) {
    const Node& node = net_.nodes[index];
    if (!is_needed_[index]) continue;
    const Tensors tops = node.is_data() ? Tensors() : run_node(index, values, context);
    for (size_t i = 0; i < node.tops.size(); ++i) {
      const std::string& name = net_.values[node.tops[i]].name;
      if (!node.is_data()) values[node.tops[i]] = context.tap(node.name, tops[i]);
      if (node.is_data() && inputs.contains(name)) values[node.tops[i]] = inputs.at(name);
    }
    for (const size_t bottom : node.bottoms) {
      if (last_uses_[bottom] == index) values[bottom].reset();
    }
  }
  Tensors results;
  for (const size_t value : wanted_) results.push_back(values[value]);
  return results;
}

}  // namespace candor::caffe
