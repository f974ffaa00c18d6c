#include "recipes/video/pretrained.h"

#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>

#include "engine/foreign_weights.h"
#include "engine/model_config.h"
#include "engine/state_dict.h"
#include "recipes/video/model.h"
#include "recipes/video/pixel_scale.h"
#include "recipes/video/recognise.h"

namespace candor::video {
namespace {

// Undoes 2018's names for DenseNet.
std::string own_name(std::string name) {
  for (const auto& [old, current] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{{"features.conv0.", "features.conv1."},
                                                                            {"features.norm0.", "features.norm1."},
                                                                            {".norm.1.", ".norm1."},
                                                                            {".norm.2.", ".norm2."},
                                                                            {".conv.1.", ".conv1."},
                                                                            {".conv.2.", ".conv2."}}) {
    if (const size_t at = name.find(old); at != std::string::npos) name.replace(at, old.size(), current);
  }
  return name;
}

// Only PyTorch before 0.4.1 wrote no counters, which dates a file to the 2018 tool.
void infer_pixels(Pretrained& pretrained, bool has_counters) {
  const std::optional<double> spread = pretrained.input_spread;
  PixelFlags flags;
  if (pretrained.is_2d) {
    flags.statistics = "imagenet";
  } else if (!has_counters || spread > kUnscaledSpread) {
    flags.generation = Generation::Of2018;
    if (spread && *spread < 0.6) {
      flags.range = 1;  // --norm_value 255
    } else if (spread && *spread < 2.5) {
      flags.divide_by_deviation = true;  // --std_norm
    }
  }
  pretrained.generation = flags.generation;
  pretrained.spec.pixels = pixel_scale(flags);
}

void read_training_state(const ForeignWeights& file, bool is_2018, Pretrained& pretrained) {
  if (file.epochs() > 0) pretrained.epochs_done = file.epochs() - (is_2018 ? 1 : 0);  // 2018 stores the next to run
  for (int64_t group = 0; file.numbers.contains(fmt::format("optimizer/param_groups/{}/params/0", group)); ++group) {
    for (int64_t index = 0;; ++index) {
      const auto id = file.numbers.find(fmt::format("optimizer/param_groups/{}/params/{}", group, index));
      if (id == file.numbers.end()) break;
      pretrained.momenta.push_back(
          nn::find_tensor(file.tensors, fmt::format("optimizer/state/{:.0f}/momentum_buffer", id->second)));
    }
  }
}

// The 2-D filter goes in the middle frame and zeros around it, so the inflated net starts as the 2-D one, frame by
// frame. Spreading it over all the frames would weaken it wherever they are padding, which deep in the net is most.
Tensor inflated(const Tensor& filter, const Shape& shape) {
  if (filter.dim() != 4 || shape.size() != 5) return filter;
  const Tensor stack =
      at::zeros({filter.size(0), filter.size(1), shape[2], filter.size(2), filter.size(3)}, at::kFloat);
  stack.select(2, shape[2] / 2).copy_(filter);
  return stack;
}

}  // namespace

Pretrained read_pretrained(const Config& config, std::string_view option, Findings& findings) {
  const ForeignWeights file = read_foreign_weights(config, option);
  Pretrained pretrained{.origin = weights_origin(config, option)};
  const StateDict state = model_in(file.tensors, {"layer1.0.", "features.denseblock1."}, pretrained.origin, findings);
  for (const auto& [name, value] : state.tensors) pretrained.tensors.push_back({own_name(name), value});
  pretrained.is_described = !file.spec.is_null();
  if (pretrained.is_described) {
    pretrained.spec = Spec::from_json(file.spec);
    pretrained.input_spread = spread_of(pretrained.spec.pixels);
  } else {
    pretrained.spec.architecture = recognise_architecture(pretrained.tensors, pretrained.origin);
    pretrained.is_2d = stem_weight(pretrained.tensors).dim() == 4;
    pretrained.input_spread = estimate_input_spread(pretrained.tensors);
    infer_pixels(pretrained, state.had_counters);
    const bool is_image_resnet = pretrained.is_2d && nn::find_tensor(pretrained.tensors, "conv1.weight").defined();
    if (const auto pixels = is_image_resnet
                                ? published_pixel_statistics(config, option, file, pretrained.tensors, findings)
                                : std::nullopt)
      pretrained.spec.pixels = {pixels->mean, pixels->deviation};
  }
  read_training_state(file,
                      !pretrained.is_described && !file.numbers.contains("scheduler/last_epoch") &&
                          pretrained.generation == Generation::Of2018,
                      pretrained);
  return pretrained;
}

nn::NamedTensors fit_to_model(const Pretrained& pretrained, const Spec& spec, bool with_head, Findings& findings) {
  const auto is_head = [&](const std::string& name) { return name.starts_with(spec.architecture.head() + "."); };
  const auto model = build_model(spec);
  nn::NamedTensors tensors = pretrained.tensors;
  for (auto& [name, value] : tensors) {
    const auto& all = model->parameters.all();
    const auto parameter = std::ranges::find(all, name, &nn::Parameter::name);
    if (pretrained.is_2d && parameter != all.end()) value = inflated(value, parameter->shape);
  }
  return fit_tensors(
      tensors, model->parameters, [&](const std::string& name) { return !with_head && is_head(name); },
      pretrained.origin, findings);
}

}  // namespace candor::video
