#include "tasks/detect/rfcn/spec.h"

#include <fmt/format.h>

#include <ranges>
#include "tasks/detect/rfcn/options.h"

namespace candor::detect::rfcn {
namespace {

// Each of these is stored under the name of its flag.
template <class AnySpec, class Visit>
void for_each_setting(AnySpec& spec, const Visit& visit) {
  visit(opt::kScale, spec.scale);
  visit(opt::kMaxSize, spec.max_size);
  visit(opt::kNms, spec.nms);
  visit(opt::kMaxDetections, spec.max_detections);
  visit(opt::kRpnCandidates, spec.training.candidates);
  visit(opt::kRpnProposals, spec.training.kept);
  visit(opt::kRpnNms, spec.training.nms);
  visit(opt::kMinSize, spec.training.min_size);
  visit(opt::kTestRpnCandidates, spec.testing.candidates);
  visit(opt::kTestRpnProposals, spec.testing.kept);
  visit(opt::kTestRpnNms, spec.testing.nms);
  visit(opt::kTestMinSize, spec.testing.min_size);
  visit(opt::kRpnAnchors, spec.anchors.count);
  visit(opt::kRpnFgFraction, spec.anchors.foreground_share);
  visit(opt::kRpnFgOverlap, spec.anchors.foreground_overlap);
  visit(opt::kRpnBgOverlap, spec.anchors.background_overlap);
  visit(opt::kRegions, spec.regions.count);
  visit(opt::kFgFraction, spec.regions.foreground_share);
  visit(opt::kFgOverlap, spec.regions.foreground_overlap);
  visit(opt::kBgOverlap, spec.regions.background_overlap);
  visit(opt::kBgLeastOverlap, spec.regions.least_overlap);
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
  visit("rpn-mean", spec.rpn_coder.mean);
  visit("rpn-deviation", spec.rpn_coder.deviation);
  visit("head-mean", spec.head_coder.mean);
  visit("head-deviation", spec.head_coder.deviation);
  visit("ohem", spec.ohem);
  for_each_setting(spec, [&](const OptionInfo& option, auto& value) { visit(std::string(option.name), value); });
}

}  // namespace

std::string Spec::title() const {
  return fmt::format("{} on {}ResNet-{}{}", has_head ? "R-FCN" : "RPN", is_caffe ? "Caffe's " : "", depth,
                     width == kFullWidth ? "" : fmt::format(" of width {}", width));
}

void Spec::apply_flags(const Config& config) {
  if (config.is_explicit(opt::kScale)) max_size = max_size * config.value(opt::kScale) / scale;
  const auto take = [&]<class Value>(const Option<Value>& option, Value& value) {
    if (config.is_explicit(option)) value = config.value(option);
  };
  // These four also apply outside training, unless their --test- forms are given.
  take(opt::kRpnCandidates, testing.candidates);
  take(opt::kRpnProposals, testing.kept);
  take(opt::kRpnNms, testing.nms);
  take(opt::kMinSize, testing.min_size);
  for_each_setting(*this, take);
}

Json Spec::to_json() const {
  Json json;
  for_each_field(*this, [&](const std::string& name, const auto& value) { json[name] = value; });
  if (pixels) json.update({{"pixel-mean", pixels->mean}, {"pixel-deviation", pixels->deviation}});
  return json;
}

Spec Spec::from_json(const Json& json) {
  Spec spec;
  try {
    for_each_field(spec, [&](const std::string& name, auto& value) { json.at(name).get_to(value); });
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

std::vector<double> numbers_of(const Config& config, const TextOption& option) {
  std::string text = config.value(option);
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("[](),").find(letter) != std::string::npos; }, ' ');
  const OptionInfo number{.type = OptionType::Number, .least = 0.01, .most = 1000};
  std::vector<double> numbers;
  for (const auto word : std::views::split(text, ' ')) {
    if (!word.empty())
      numbers.push_back(std::get<double>(parse_value(number, {word.begin(), word.end()}, config.origin(option))));
  }
  if (numbers.empty()) parse_value(number, config.value(option), config.origin(option));  // which refuses it
  return numbers;
}

}  // namespace candor::detect::rfcn
