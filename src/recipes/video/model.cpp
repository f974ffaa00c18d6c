#include "recipes/video/model.h"

#include <algorithm>

#include "engine/pretrained/foreign_weights.h"
#include "formats/json.h"
#include "models/densenet.h"
#include "models/resnet.h"

namespace candor::video {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, family, depth, shortcut, widen_factor, wide_k, cardinality, stem_width,
                                   stem_time_size, stem_time_stride, max_pool, channels, outputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Spec, architecture, pixels, clip, classes)

namespace {

bool is_possible(const Spec& spec) {
  const Architecture& net = spec.architecture;
  const std::vector<Depth> depths = depths_of(net.family);
  const auto sizes = {net.wide_k,           net.cardinality, net.stem_width,   net.stem_time_size,
                      net.stem_time_stride, spec.clip.size,  spec.clip.frames, spec.clip.stride};
  return std::ranges::find(depths, net.depth, &Depth::depth) != depths.end() && std::ranges::min(sizes) >= 1 &&
         std::ranges::max(sizes) <= 4096 && net.widen_factor >= 1.0 / 64 && net.widen_factor <= 64 &&
         net.outputs >= 1 && (net.channels == 2 || net.channels == 3) && std::ranges::min(spec.pixels.deviation) > 0;
}

models::Backbone backbone_of(nn::Parameters& parameters, const Architecture& net) {
  const std::vector<Depth> depths = depths_of(net.family);
  const Depth& depth = *std::ranges::find(depths, net.depth, &Depth::depth);
  const models::StemSpec stem{.inputs = net.channels,
                              .outputs = net.stem_width,
                              .time_size = net.stem_time_size,
                              .time_stride = net.stem_time_stride,
                              .max_pool = net.max_pool};
  if (net.family == "densenet") return models::densenet(parameters, {stem, depth.blocks});

  models::ResNetSpec spec{.stem = stem,
                          .blocks = depth.blocks,
                          .expansion = depth.bottleneck ? 4 : 1,
                          .bottleneck = depth.bottleneck,
                          .pre_activation = net.family == "preresnet",
                          .factorised = net.family == "resnet2p1d",
                          .padded_shortcut = net.shortcut == "A"};
  double factor = net.widen_factor;
  if (net.family == "wideresnet" || net.family == "resnext") {
    factor = net.family == "resnext" ? 2 : static_cast<double>(net.wide_k);
    spec.expansion = 2;
    spec.groups = net.family == "resnext" ? net.cardinality : 1;
  }
  for (size_t stage = 0; stage < spec.widths.size(); ++stage)
    spec.widths.at(stage) = static_cast<int64_t>(factor * (64U << stage));
  return models::resnet(parameters, spec);
}

}  // namespace

Json Spec::to_json() const { return *this; }

Spec Spec::from_json(const Json& json) {
  constexpr SpecReader kReader{"a video model", "export them again, from a run of `candor train video`"};
  Spec spec;
  kReader.read([&] { return is_possible(json.get_to(spec)); });
  return spec;
}

std::vector<Depth> depths_of(const std::string& family) {
  if (family == "densenet") {
    return {{121, {6, 12, 24, 16}}, {169, {6, 12, 32, 32}}, {201, {6, 12, 48, 32}}, {264, {6, 12, 64, 48}}};
  }
  std::vector<Depth> depths = {
      {50, {3, 4, 6, 3}, true}, {101, {3, 4, 23, 3}, true}, {152, {3, 8, 36, 3}, true}, {200, {3, 24, 36, 3}, true}};
  if (family == "wideresnet" || family == "resnext") return depths;
  if (family != "resnet" && family != "preresnet" && family != "resnet2p1d") return {};
  depths.insert(depths.begin(), {{10, {1, 1, 1, 1}}, {18, {2, 2, 2, 2}}, {34, {3, 4, 6, 3}}});
  return depths;
}

std::unique_ptr<Model> build_model(const Spec& spec) {
  return build_classifier(spec.task(),
                          [&](nn::Parameters& parameters) { return backbone_of(parameters, spec.architecture); });
}

}  // namespace candor::video
