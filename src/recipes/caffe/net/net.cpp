#include "recipes/caffe/net/net.h"

namespace candor::caffe {

std::optional<size_t> Net::find(const std::string& blob) const {
  for (size_t i = values.size(); i-- > 0;) {
    if (values[i].name == blob) return i;
  }
  return std::nullopt;
}

std::vector<std::string> Net::blob_names() const {
  std::vector<std::string> names;
  for (const Value& value : values) {
    if (!value.name.empty() && std::ranges::count(names, value.name) == 0) names.push_back(value.name);
  }
  return names;
}

std::vector<size_t> Net::outputs() const {
  std::vector<size_t> found;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].readers.empty() && !values[i].name.empty()) found.push_back(i);
  }
  std::ranges::sort(found, {}, [&](size_t i) { return values[i].name; });
  return found;
}

std::vector<size_t> Net::losses() const {
  std::vector<size_t> found;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].loss_weight != 0) found.push_back(i);
  }
  return found;
}

LayerSpec Net::spec_of(const Node& node, std::vector<Shape> bottom_shapes, Findings& findings) const {
  const Fields fields(*node.text);
  const bool is_training = fields.has("phase") ? fields.text("phase") == "TRAIN" : definition.is_training;
  return {fields,      node.type_name, fields.texts("bottom"), std::move(bottom_shapes), node.tops.size(),
          is_training, findings};
}

int64_t Net::blob_bytes(const Node& node) const {
  int64_t count = 0;
  for (const size_t top : node.tops) {
    const Value& value = values[top];
    const int64_t uses = std::ssize(value.readers) + (value.is_weight_written && value.loss_weight != 0 ? 1 : 0);
    count += count_of(value.shape.value()) * (uses > 1 ? 1 + uses : 1);
  }
  return count * static_cast<int64_t>(sizeof(float));
}

const NetParameter& ParameterTable::named(const std::string& name) const {
  return *std::ranges::find(all, name, &NetParameter::name);
}

}  // namespace candor::caffe
