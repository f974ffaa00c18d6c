#include "recipes/detect/spec.h"

#include <fmt/format.h>

#include <ranges>

namespace candor::detect {
namespace {

// By the names of their flags.
template <class AnySpec, class Visit>
void for_each_setting(AnySpec& spec, const Visit& visit) {
  visit("scale", spec.scale);
  visit("max-size", spec.max_size);
  visit("nms", spec.nms);
  visit("max-detections", spec.max_detections);
  visit("rpn-candidates", spec.training.candidates);
  visit("rpn-proposals", spec.training.kept);
  visit("rpn-nms", spec.training.nms);
  visit("min-size", spec.training.min_size);
  visit("test-rpn-candidates", spec.testing.candidates);
  visit("test-rpn-proposals", spec.testing.kept);
  visit("test-rpn-nms", spec.testing.nms);
  visit("test-min-size", spec.testing.min_size);
  visit("rpn-anchors", spec.anchors.count);
  visit("rpn-fg-fraction", spec.anchors.foreground_share);
  visit("rpn-fg-overlap", spec.anchors.foreground_overlap);
  visit("rpn-bg-overlap", spec.anchors.background_overlap);
  visit("regions", spec.regions.count);
  visit("fg-fraction", spec.regions.foreground_share);
  visit("fg-overlap", spec.regions.foreground_overlap);
  visit("bg-overlap", spec.regions.background_overlap);
  visit("bg-least-overlap", spec.regions.least_overlap);
}

template <class AnySpec, class Visit>
void for_each_field(AnySpec& spec, const Visit& visit) {
  visit("depth", spec.depth);
  visit("width", spec.width);
  visit("is-caffe", spec.is_caffe);
  visit("folds-norms", spec.folds_norms);
  visit("has-rpn", spec.has_rpn);
  visit("has-head", spec.has_head);
  visit("trains-head", spec.trains_head);
  visit("class-aware", spec.is_class_aware);
  visit("classes", spec.classes);
  visit("knows-names", spec.knows_names);
  visit("anchor-scales", spec.anchor_scales);
  visit("anchor-ratios", spec.anchor_ratios);
  visit("rpn-mean", spec.rpn_coding.mean);
  visit("rpn-deviation", spec.rpn_coding.deviation);
  visit("head-mean", spec.head_coding.mean);
  visit("head-deviation", spec.head_coding.deviation);
  visit("ohem", spec.ohem);
  for_each_setting(spec, visit);
}

}  // namespace

std::string Spec::title() const {
  return fmt::format("{} on {}ResNet-{}{}", has_head ? "R-FCN" : "RPN", is_caffe ? "Caffe's " : "", depth,
                     width == kFullWidth ? "" : fmt::format(" of width {}", width));
}

void Spec::apply_flags(const Config& config) {
  if (config.typed("scale")) max_size = max_size * config.integer("scale") / scale;
  for_each_setting(*this, [&]<class Value>(const std::string& name, Value& value) {
    const std::string shared = name.starts_with("test-") ? name.substr(std::string_view("test-").size()) : name;
    for (const std::string& option : {shared, name}) {
      if (config.typed(option)) value = std::get<Value>(config.value(option));
    }
  });
}

Json Spec::to_json() const {
  Json json;
  for_each_field(*this, [&](const char* name, const auto& value) { json[name] = value; });
  if (pixels) json.update({{"pixel-mean", pixels->mean}, {"pixel-deviation", pixels->deviation}});
  return json;
}

Spec Spec::from_json(const Json& json) {
  Spec spec;
  try {
    for_each_field(spec, [&](const char* name, auto& value) { json.at(name).get_to(value); });
    if (json.contains("pixel-mean")) {
      json.at("pixel-mean").get_to(spec.pixels.emplace().mean);
      json.at("pixel-deviation").get_to(spec.pixels->deviation);
    }
  } catch (const Json::exception&) {
    throw Fault({.code = Code::WeightsMismatch,
                 .message = "the description in the weights is not that of an R-FCN",
                 .fix = "give them to the recipe that wrote them"});
  }
  return spec;
}

std::vector<double> numbers_of(const Config& config, std::string_view option) {
  std::string text = config.text(option);
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("[](),").find(letter) != std::string::npos; }, ' ');
  const Option number{.type = Option::Type::Number, .least = 0.01, .most = 1000};
  std::vector<double> numbers;
  for (const auto word : std::views::split(text, ' ')) {
    if (!word.empty())
      numbers.push_back(std::get<double>(parse_value(number, {word.begin(), word.end()}, config.origin(option))));
  }
  if (numbers.empty()) parse_value(number, config.text(option), config.origin(option));  // which refuses it
  return numbers;
}

}  // namespace candor::detect
