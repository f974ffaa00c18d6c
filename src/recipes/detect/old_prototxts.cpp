#include <fmt/format.h>

#include <map>

#include "formats/prototxt.h"
#include "recipes/detect/old_tool.h"
#include "recipes/detect/options.h"
#include "recipes/detect/samples/folders.h"

namespace candor::detect {
namespace {

const ProtoField& field_in(const ProtoField& message, std::string_view name) {
  static const ProtoField absent;
  const auto found = std::ranges::find(message.fields, name, [](const ProtoField& field) { return field.name.value; });
  return found == message.fields.end() ? absent : *found;
}

Origin named_origin(const ProtoField& field, std::string name) {
  Origin origin = field.value.origin;
  origin.flag = std::move(name);
  return origin;
}

// "'feat_stride': 16 \n'scales': !!python/tuple [4, 8, 16, 32]".
void take_anchors(Config& config, const ProtoField& text) {
  const std::string& value = text.value.value;
  const size_t start = value.find_first_of("[(", value.find("scales"));
  if (start == std::string::npos) return;
  imply(config, "anchor-scales", value.substr(start + 1, value.find_first_of("])", start) - start - 1),
        named_origin(text, "'scales'"));
}

// The net is built in, so only its kind is read.
void take_net(Config& config, const Path& file, bool is_for_training) {
  const ProtoField net = parse_prototxt(TextFile::read(file));
  std::map<std::string, const ProtoField*> layers;
  for (const ProtoField& layer : net.fields) {
    layers[field_in(layer, "name").value.value] = &layer;
    layers[field_in(layer, "type").value.value] = &layer;
    take_anchors(config, field_in(field_in(layer, "python_param"), "param_str"));
  }
  if (!layers.contains("rfcn_bbox")) {
    throw Fault({.code = Code::LayerUnsupported,
                 .where = {.file = file.string()},
                 .message = fmt::format("'{}' is no R-FCN: it has no layer 'rfcn_bbox'", file.string()),
                 .fix = "leave it out, and candor builds the net; `candor check caffe --model FILE` reads other nets"});
  }
  const Origin whole{.file = file.string(), .flag = "the net"};
  const ProtoField& outputs = field_in(field_in(*layers.at("rfcn_bbox"), "convolution_param"), "num_output");
  imply(config, "class-aware", outputs.value.value == "392" ? "false" : "true", named_origin(outputs, "rfcn_bbox"));
  if (is_for_training) imply(config, "ohem", layers.contains("BoxAnnotatorOHEM") ? "true" : "false", whole);
  if (layers.contains("res4f_branch2a")) imply(config, "backbone", "resnet50", whole);
  if (layers.contains("res4b22_branch2a") && !layers.contains("res4b23_branch2a"))
    imply(config, "backbone", "resnet101", whole);
}

void take_solver(Config& config, const Path& file, Findings& findings) {
  const std::map<std::string, const char*> options = {
      {"base_lr", "lr"},           {"momentum", "momentum"},   {"weight_decay", "weight-decay"},
      {"iter_size", "accumulate"}, {"stepsize", "drop-steps"}, {"clip_gradients", "clip"}};
  const std::map<std::string, const char*> built_in = {{"gamma", "0.1"}, {"lr_policy", "step"}, {"type", "SGD"}};
  for (const ProtoField& field : parse_prototxt(TextFile::read(file)).fields) {
    const std::string& name = field.name.value;
    const std::string& value = field.value.value;
    if (options.contains(name)) {
      imply(config, options.at(name), value, named_origin(field, name));
    } else if (name == "train_net" || name == "net") {
      const auto beside = find_in(file.parent_path(), Path(value).filename());
      take_net(config, find_in(".", value) ? Path(value) : beside.value_or(value), true);
    } else if (name != "display" && name != "average_loss" && !name.starts_with("snapshot") &&
               !(built_in.contains(name) && value == built_in.at(name))) {
      findings.add({.code = Code::FieldIgnored,
                    .where = field.name.origin,
                    .message = fmt::format("{}: {} is not followed", name, value),
                    .fix = "--optimizer, --schedule and --max-steps shape the run",
                    .severity = Severity::Warning});
    }
  }
}

}  // namespace

void take_old_prototxts(Config& config, Findings& findings) {
  if (config.has("solver")) take_solver(config, config.text("solver"), findings);
  if (config.has("def")) take_net(config, config.text("def"), false);
}

}  // namespace candor::detect
