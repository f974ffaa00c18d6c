#include "recipes/classify/network.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/pretrained/model_config.h"
#include "models/models.h"
#include "tasks/classify/model.h"

namespace candor::classify {

Network network_on(const Json& backbone) {
  Network network{backbone};
  network.spec.head = models::head_of(backbone);
  for (size_t channel = 0; channel < 3; ++channel) {
    network.spec.pixels.mean.at(channel) = 255 * kImageNetMean.at(channel);
    network.spec.pixels.deviation.at(channel) = 255 * kImageNetDeviation.at(channel);
  }
  return network;
}

Json Network::to_json() const {
  return {{"backbone", backbone},
          {"pixels", spec.pixels},
          {"size", spec.clip.size},
          {"classes", spec.classes},
          {"outputs", spec.outputs}};
}

Network Network::from_json(const Json& stored) {
  constexpr SpecReader kReader{"an image classifier", "give a run of `candor train classify`, or an export of one"};
  Network network;
  kReader.read([&] {
    network = network_on(stored.at("backbone"));
    Spec& spec = network.spec;
    stored.at("pixels").get_to(spec.pixels);
    stored.at("size").get_to(spec.clip.size);
    stored.at("classes").get_to(spec.classes);
    stored.at("outputs").get_to(spec.outputs);
    return spec.clip.size >= 1 && spec.clip.size <= 4096 &&
           spec.outputs >= std::max<int64_t>(std::ssize(spec.classes), 1) &&
           std::ranges::min(spec.pixels.deviation) > 0;
  });
  return network;
}

std::unique_ptr<Model> Network::build() const {
  return build_classifier(spec,
                          [&](nn::Parameters& parameters) { return models::build_backbone(parameters, backbone); });
}

Weights read_weights(const Config& config, const FileOption& option, Findings& findings) {
  const ForeignWeights file = read_foreign_weights(config, option);
  Weights weights{weights_in(file, {"layer1.0.", "features.denseblock1."}, findings)};
  if (weights.is_described) {
    weights.network = Network::from_json(file.spec);
    return weights;
  }
  const std::optional<Json> backbone = models::config_matching(weights.tensors);
  if (!backbone) {
    throw Fault({.code = Code::WeightsMismatch,
                 .where = weights.origin,
                 .message = fmt::format("'{}' holds no image model that candor has", weights.origin.file),
                 .cause = contents_text(weights.tensors),
                 .fix = fmt::format("give the weights of one of {}", fmt::join(models::backbone_names(), ", "))});
  }
  weights.network = network_on(*backbone);
  Spec& spec = weights.network.spec;
  if (const Tensor head = nn::find_tensor(weights.tensors, spec.head + ".weight"); head.defined() && head.dim() == 2)
    spec.outputs = head.size(0);
  if (const auto pixels = published_pixel_statistics(config, option, file, weights.tensors, findings))
    spec.pixels = {pixels->mean, pixels->deviation};
  return weights;
}

}  // namespace candor::classify
