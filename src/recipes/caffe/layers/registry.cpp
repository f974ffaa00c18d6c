#include "recipes/caffe/layers/registry.h"

#include <map>

namespace candor::caffe {
namespace {

const std::map<std::string, LayerType>& registry() {
  static const auto types = [] {
    const std::vector<LayerType> data_layers = {{"Data", nullptr, {0, 0}, {1, 2}},
                                                {"HDF5Data", nullptr, {0, 0}, kOneOrMore},
                                                {"ImageData", nullptr, {0, 0}, {1, 2}},
                                                {"Input", nullptr, {0, 0}, kOneOrMore},
                                                {"VideoData", nullptr, {0, 0}, {1, 2}}};
    std::map<std::string, LayerType> all;
    for (const auto& family :
         {data_layers, activation_layers(), arrangement_layers(), convolution_layers(), loss_layers(),
          normalisation_layers(), pooling_layers(), recurrent_layers(), region_layers(), selection_layers()}) {
      for (const LayerType& type : family) all[std::string(type.name)] = type;
    }
    return all;
  }();
  return types;
}

std::string alternative_to_python(const Fields& param) {
  const std::string module = param.text("module");
  if (module.starts_with("rpn.") || module.starts_with("roi_data_layer"))
    return "py-R-FCN's layers are built into `candor train detect`";
  return "write its data to HDF5 and read that with HDF5Data, or build what it computes from other layers";
}

}  // namespace

std::vector<std::string> layer_type_names() {
  std::vector<std::string> names;
  for (const auto& entry : registry()) names.push_back(entry.first);
  return names;
}

const LayerType* find_layer_type(const std::string& name) {
  const auto found = registry().find(name);
  return found == registry().end() ? nullptr : &found->second;
}

bool knows_layer_type(const std::string& name) { return name == "Python" || find_layer_type(name) != nullptr; }

Finding unsupported_layer(const Fields& layer) {
  const std::string type = layer.text("type");
  Finding finding{.code = Code::LayerUnsupported,
                  .where = layer.origin("type"),
                  .message = fmt::format("'{}' is a {} layer, which candor can't run", layer.text("name"), type)};
  if (type == "Python") {
    finding.cause = "candor runs no Python";
    finding.fix = alternative_to_python(layer.message("python_param"));
  } else if (type == "MemoryData") {
    finding.cause = "it waits for a program to hand it arrays";
    finding.fix = "use an Input layer and `candor predict`, or HDF5Data to train";
  } else if (type == "WindowData") {
    finding.fix = "train a detector with `candor train detect`, or save the windows as images and use ImageData";
  } else {
    const auto similar = closest(type, layer_type_names());
    finding.message = type.empty() ? "the layer has no type" : fmt::format("there is no type of layer '{}'", type);
    finding.fix = similar ? fmt::format("did you mean '{}'?", *similar)
                          : "`candor train caffe --help` lists the types; build this one from them";
  }
  return finding;
}

}  // namespace candor::caffe
