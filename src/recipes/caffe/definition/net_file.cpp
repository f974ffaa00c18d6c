#include "recipes/caffe/definition/net_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace candor::caffe {
namespace {

using Kind = ProtoField::Kind;

// Converts a V1 layer type to its current name: INNER_PRODUCT becomes InnerProduct.
std::string modern_type(const std::string& old) {
  static const std::map<std::string, std::string> kIrregular = {{"ABSVAL", "AbsVal"},
                                                                {"ARGMAX", "ArgMax"},
                                                                {"BNLL", "BNLL"},
                                                                {"HDF5_DATA", "HDF5Data"},
                                                                {"HDF5_OUTPUT", "HDF5Output"},
                                                                {"LRN", "LRN"},
                                                                {"MVN", "MVN"},
                                                                {"RELU", "ReLU"},
                                                                {"TANH", "TanH"},
                                                                {"SOFTMAX_LOSS", "SoftmaxWithLoss"}};
  if (const auto found = kIrregular.find(old); found != kIrregular.end()) return found->second;
  std::string type;
  for (size_t i = 0; i < old.size(); ++i) {
    if (old[i] != '_') type += i == 0 || old[i - 1] == '_' ? old[i] : static_cast<char>(std::tolower(old[i]));
  }
  return type;
}

// Upgrades a V1 layer. Its parallel lists, such as blobs_lr and weight_decay, become `param` messages.
ProtoField modern_layer(const ProtoField& old) {
  static const std::map<std::string, std::string> kInParam = {
      {"param", "name"}, {"blob_share_mode", "share_mode"}, {"blobs_lr", "lr_mult"}, {"weight_decay", "decay_mult"}};
  ProtoField layer{.name = old.name};
  std::vector<ProtoField> params;
  std::map<std::string, size_t> counts;
  for (ProtoField field : old.fields) {
    if (field.name.value == "type")
      field = made_field("type", Kind::Text, modern_type(field.value.value), field.value.origin);
    const auto renamed = kInParam.find(field.name.value);
    if (renamed == kInParam.end()) {
      layer.fields.push_back(std::move(field));
      continue;
    }
    const size_t index = counts[field.name.value]++;
    if (index == params.size()) params.push_back(made_field("param", Kind::Message, "", field.name.origin));
    field.name.value = renamed->second;
    params[index].fields.push_back(std::move(field));
  }
  layer.fields.insert(layer.fields.end(), params.begin(), params.end());
  return layer;
}

void gather_old_transform(ProtoField& layer) {
  std::vector<ProtoField> moved;
  for (ProtoField& field : layer.fields) {
    if (field.name.value != "data_param" && field.name.value != "image_data_param") continue;
    const auto rest = std::ranges::stable_partition(field.fields, [](const ProtoField& inner) {
      const std::string& name = inner.name.value;
      return name != "scale" && name != "mean_file" && name != "crop_size" && name != "mirror";
    });
    moved.insert(moved.end(), rest.begin(), rest.end());
    field.fields.erase(rest.begin(), rest.end());
  }
  if (moved.empty()) return;
  auto transform =
      std::ranges::find_if(layer.fields, [](const ProtoField& field) { return field.name.value == "transform_param"; });
  if (transform == layer.fields.end())
    transform =
        layer.fields.insert(transform, made_field("transform_param", Kind::Message, "", moved.front().name.origin));
  transform->fields.insert(transform->fields.end(), moved.begin(), moved.end());
}

// Makes an Input layer from the net's `input` fields. Each input has four `input_dim`s, or five in video-caffe.
ProtoField input_layer(const Fields& net) {
  const std::vector<const ProtoField*> names = net.all("input");
  const Origin& origin = names.front()->name.origin;
  ProtoField layer = made_field("layer", Kind::Message, "", origin);
  layer.fields = {made_field("name", Kind::Text, "input", origin), made_field("type", Kind::Text, "Input", origin)};
  for (const ProtoField* name : names)
    layer.fields.push_back(made_field("top", Kind::Text, name->value.value, name->value.origin));
  ProtoField param = made_field("input_param", Kind::Message, "", origin);
  for (const ProtoField* shape : net.all("input_shape")) param.fields.emplace_back(*shape).name.value = "shape";
  const std::vector<const ProtoField*> lengths = net.all("input_dim");
  const size_t axes = lengths.size() % names.size() == 0 ? lengths.size() / names.size() : 4;
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (i % axes == 0) param.fields.push_back(made_field("shape", Kind::Message, "", lengths[i]->value.origin));
    param.fields.back().fields.emplace_back(*lengths[i]).name.value = "dim";
  }
  layer.fields.push_back(std::move(param));
  return layer;
}

bool rule_matches(const Fields& rule, bool is_training, int64_t level, const std::vector<std::string>& stages) {
  const auto is_active = [&](const Sourced<std::string>& stage) { return std::ranges::count(stages, stage.value) > 0; };
  // No condition is short-circuited, so that every field is marked as read.
  const bool parts[] = {!rule.has("phase") || (rule.text("phase") == "TRAIN") == is_training,
                        level >= rule.integer("min_level", level), level <= rule.integer("max_level", level),
                        std::ranges::all_of(rule.texts("stage"), is_active),
                        std::ranges::none_of(rule.texts("not_stage"), is_active)};
  return std::ranges::all_of(parts, std::identity());
}

}  // namespace

ProtoField made_field(std::string name, ProtoField::Kind kind, std::string value, const Origin& origin) {
  return {.name = {std::move(name), origin}, .kind = kind, .value = {std::move(value), origin}};
}

NetFile net_from(const ProtoField& net, const Places& places, Findings& findings) {
  const Fields fields(net);
  const NetState state = state_from(fields.message("state"), true);
  NetFile file{fields.text("name"), fields.origin(), {}, state.level.value_or(0), state.stages, places};
  if (fields.has("input")) file.layers.push_back(std::make_shared<ProtoField>(input_layer(fields)));
  ProtoField others{.name = net.name};
  for (const ProtoField& field : net.fields) {
    const std::string& name = field.name.value;
    if (name == "layer" || name == "layers") {
      file.layers.push_back(std::make_shared<ProtoField>(name == "layer" ? field : modern_layer(field)));
      gather_old_transform(*file.layers.back());
    } else if (!field.was_read && !name.empty()) {
      others.fields.push_back(field);
    }
  }
  report_unread(others, "", findings);
  return file;
}

NetFile read_net_file(const Path& path, const Places& places, const KnowsType& knows_type, Findings& findings) {
  ProtoField net = parse_prototxt(TextFile::read(path));
  if (const Fields fields(net); !fields.has("layer") && !fields.has("layers")) {
    const bool is_solver = fields.has("base_lr") || fields.has("net") || fields.has("train_net");
    throw Fault({.code = Code::FileMalformed,
                 .where = {.file = path.string()},
                 .message = fmt::format("'{}' has no layers", path.string()),
                 .cause = is_solver ? "it is a solver" : "",
                 .fix = is_solver ? "pass it as --solver" : "name the prototxt of a net"});
  }
  apply_schema(net, "net", knows_type, findings);
  return net_from(net, places.inside(path), findings);
}

NetState state_from(const Fields& state, bool is_training) {
  NetState read{.is_training = is_training, .level = state.integer("level")};
  std::ignore = state.text("phase");  // ignored, since the net's use decides its phase
  for (const auto& stage : state.texts("stage")) read.stages.push_back(stage.value);
  return read;
}

NetDefinition select_layers(const NetFile& file, const NetState& state) {
  NetDefinition net{.name = file.name, .origin = file.origin, .is_training = state.is_training, .places = file.places};
  std::vector<std::string> stages = file.stages;
  stages.insert(stages.end(), state.stages.begin(), state.stages.end());
  const auto matches = [&](const Fields& rule) {
    return rule_matches(rule, state.is_training, state.level.value_or(file.level), stages);
  };
  for (const LayerText& layer : file.layers) {
    const Fields fields(*layer);
    const bool is_kept = fields.has("include") ? std::ranges::count_if(fields.messages("include"), matches) > 0
                                               : std::ranges::count_if(fields.messages("exclude"), matches) == 0;
    if (is_kept) net.layers.push_back(layer);
    for (const auto& top : is_kept ? std::vector<Sourced<std::string>>() : fields.texts("top"))
      net.tops_left_out.try_emplace(top.value, top.origin);
  }
  return net;
}

}  // namespace candor::caffe
