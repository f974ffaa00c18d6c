#include "recipes/caffe/onnx/open_axes.h"

#include "recipes/caffe/net/runner.h"
#include "recipes/caffe/onnx/translation.h"

namespace candor::caffe {
namespace {

struct InletAxis {
  size_t value;
  size_t axis;
};

class AxisTrials {
 public:
  AxisTrials(const Net& net, const std::vector<size_t>& wanted) : net_(net), is_needed_(needed_nodes(net, wanted)) {}

  [[nodiscard]] bool needs(const std::string& type) const {
    for (size_t index = 0; index < net_.nodes.size(); ++index) {
      if (is_needed_[index] && net_.nodes[index].type_name == type) return true;
    }
    return false;
  }

  // Returns every value's shape with `axes` made longer, or an empty list if the net rejects that. The large factor
  // shows which axes change even after much pooling. The small one is for a Reshape that would refuse so many values.
  [[nodiscard]] std::vector<Shape> with_longer(const std::vector<InletAxis>& axes) const {
    for (const int64_t factor : {1024, 2}) {
      std::vector<Shape> shapes;
      shapes.reserve(net_.values.size());
      for (const Value& value : net_.values) shapes.push_back(*value.shape);
      for (const auto& [value, axis] : axes) shapes[value][axis] *= factor;
      if (follow(shapes)) return shapes;
    }
    return {};
  }

 private:
  bool follow(std::vector<Shape>& shapes) const try {
    for (size_t index = 0; index < net_.nodes.size(); ++index) {
      const Node& node = net_.nodes[index];
      if (!is_needed_[index] || node.is_data()) continue;
      std::vector<Shape> bottoms;
      bottoms.reserve(node.bottoms.size());
      for (const size_t bottom : node.bottoms) bottoms.push_back(shapes[bottom]);
      Findings warnings;
      const LayerSpec spec = net_.spec_of(node, bottoms, warnings);
      const Layer layer = node.type->make(spec);
      if (!std::ranges::equal(layer.blobs, node.layer->blobs, {}, &BlobSpec::shape, &BlobSpec::shape)) return false;
      if (is_made_for_its_size(spec) && part_of(bottoms[0], 2) != part_of(*net_.values[node.bottoms[0]].shape, 2))
        return false;
      for (size_t i = 0; i < node.tops.size(); ++i) shapes[node.tops[i]] = layer.tops[i];
    }
    return true;
  } catch (const Fault&) {
    return false;
  }

  const Net& net_;
  std::vector<bool> is_needed_;
};

std::string own_axis_name(const Value& value, size_t axis) { return fmt::format("{}_{}", value.name, axis); }

std::string first_input_axis_name(const Value& value, size_t axis) {
  const size_t axes = value.shape->size();
  if (axis == 0) return "batch";
  if (axis == 1 || (axes != 4 && axes != 5)) return own_axis_name(value, axis);
  return axis + 1 == axes ? "width" : axis + 2 == axes ? "height" : "frames";
}

bool may_open(const Inlet& inlet, size_t axis) {
  return axis < inlet.open_until && (axis != 1 || !inlet.has_fixed_channels);
}

using OpenShapes = std::map<size_t, std::vector<onnx::Axis>>;

// Returns the same axis of every input in which it has the same length and can still be made dynamic.
std::vector<InletAxis> axes_like(InletAxis model, const std::vector<Inlet>& inlets, const OpenShapes& shapes) {
  std::vector<InletAxis> alike;
  for (const Inlet& inlet : inlets) {
    const std::vector<onnx::Axis>& shape = shapes.at(inlet.value);
    if (model.axis < shape.size() && may_open(inlet, model.axis) && shape[model.axis].name.empty() &&
        shape[model.axis].length == shapes.at(model.value)[model.axis].length)
      alike.push_back({inlet.value, model.axis});
  }
  return alike;
}

// Makes dynamic the output axes that changed. Only the batch keeps the input's name: pooling and deconvolution may
// restore a height or width at this size, but not at another.
void open_following_axes(const Value& value, const Shape& longer, const std::optional<onnx::Axis>& batch,
                         std::vector<onnx::Axis>& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (longer[axis] == (*value.shape)[axis]) continue;
    const bool is_batch = batch && axis == 0 && shape[0].name.empty() && batch->length == longer[0];
    shape[axis].name = is_batch ? batch->name : own_axis_name(value, axis);
  }
}

}  // namespace

OpenShapes open_shapes(const Net& net, const std::vector<Inlet>& inlets, const std::vector<size_t>& wanted) {
  const auto planned = [&](size_t value) -> std::vector<onnx::Axis> {
    return {net.values[value].shape->begin(), net.values[value].shape->end()};
  };
  OpenShapes inputs;
  OpenShapes outputs;
  for (const Inlet& inlet : inlets) inputs[inlet.value] = planned(inlet.value);
  for (const size_t value : wanted) outputs[value] = planned(value);

  const AxisTrials trials(net, wanted);
  const auto open = [&](const Inlet& inlet, size_t axis) {
    std::vector<InletAxis> group = {{inlet.value, axis}};
    std::vector<Shape> longer = trials.with_longer(group);
    if (longer.empty()) longer = trials.with_longer(group = axes_like(group[0], inlets, inputs));
    if (longer.empty()) return;
    onnx::Axis opened((&inlet == inlets.data() ? first_input_axis_name : own_axis_name)(net.values[inlet.value], axis));
    opened.length = longer[inlet.value][axis];
    for (const InletAxis& member : group) inputs[member.value][axis].name = opened.name;
    for (auto& [value, shape] : outputs)
      open_following_axes(net.values[value], longer[value], axis == 0 ? std::optional(opened) : std::nullopt, shape);
  };
  for (const Inlet& inlet : inlets) {
    for (size_t axis = 0; axis < inputs[inlet.value].size(); ++axis) {
      if (may_open(inlet, axis) && inputs[inlet.value][axis].name.empty()) open(inlet, axis);
    }
  }
  // The size of a Filter's output depends on the data.
  for (auto& [value, shape] : outputs) {
    for (size_t axis = 0; trials.needs("Filter") && axis < shape.size(); ++axis)
      shape[axis].name = own_axis_name(net.values[value], axis);
  }
  inputs.merge(outputs);
  return inputs;
}

}  // namespace candor::caffe
