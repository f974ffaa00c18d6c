#include "recipes/video/pretrained.h"

#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include <algorithm>

#include "diag/phrases.h"
#include "engine/export.h"
#include "recipes/video/model.h"
#include "recipes/video/pixel_scale.h"
#include "recipes/video/recognise.h"
#include "rules/finite.h"

namespace candor::video {
namespace {

constexpr std::string_view kCounter = ".num_batches_tracked";

// Which dictionary of the file is the model: "state_dict/", or else the one with the most weights.
std::string model_prefix(const nn::NamedTensors& tensors) {
  std::map<std::string, int64_t> counts = {{"", 0}};
  for (const auto& [name, value] : tensors) {
    if (name.ends_with("weight")) ++counts[name.substr(0, name.rfind('/') + 1)];
  }
  if (counts.contains("state_dict/")) return "state_dict/";
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

// Undoes DataParallel's and torch.compile's prefixes, and 2018's names for DenseNet.
std::string own_name(std::string name) {
  while (name.starts_with("module.") || name.starts_with("_orig_mod.")) name.erase(0, name.find('.') + 1);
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
  constexpr double kUnscaledAbove = 8;  // halfway, in ratio, between spreads of 1 and 70
  const std::optional<double> spread = pretrained.input_spread;
  PixelFlags flags;
  if (pretrained.is_2d) {
    flags.statistics = "imagenet";
  } else if (!has_counters || spread > kUnscaledAbove) {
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
  if (const auto epoch = file.numbers.find("epoch");
      epoch != file.numbers.end() && epoch->second >= 1 && epoch->second < 1e9) {
    pretrained.epochs_done = static_cast<int64_t>(epoch->second) - (is_2018 ? 1 : 0);  // 2018 stores the next to run
  }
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

Finding mismatch(const Pretrained& pretrained, std::string message) {
  return {.code = Code::WeightsMismatch,
          .where = pretrained.origin,
          .message = std::move(message),
          .fix = "give the weights of a whole model of one of this recipe's families"};
}

}  // namespace

Pretrained read_pretrained(const Config& config, std::string_view option) {
  const ForeignWeights file = read_foreign_weights(config, option);
  Pretrained pretrained{.origin = {.file = config.text(option), .flag = config.origin(option).flag}};
  const std::string prefix = model_prefix(file.tensors);
  bool has_counters = false;
  for (const auto& [name, value] : file.tensors) {
    if (!name.starts_with(prefix) || name.find('/', prefix.size()) != std::string::npos) continue;
    has_counters = has_counters || name.ends_with(kCounter);
    if (!name.ends_with(kCounter)) pretrained.tensors.push_back({own_name(name.substr(prefix.size())), value});
  }
  pretrained.is_described = !file.spec.is_null();
  if (pretrained.is_described) {
    pretrained.spec = Spec::from_json(file.spec);
    pretrained.input_spread = spread_of(pretrained.spec.pixels);
  } else {
    pretrained.spec.architecture = recognise_architecture(pretrained.tensors, pretrained.origin);
    pretrained.is_2d = stem_weight(pretrained.tensors).dim() == 4;
    pretrained.input_spread = estimate_input_spread(pretrained.tensors);
    infer_pixels(pretrained, has_counters);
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
  nn::NamedTensors fitted;
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;
  std::vector<std::string> not_finite;
  for (const nn::Parameter& parameter : model->parameters.all()) {
    if (!with_head && is_head(parameter.name)) continue;
    const Tensor found = nn::find_tensor(pretrained.tensors, parameter.name);
    const Tensor value = found.defined() && pretrained.is_2d ? inflated(found, parameter.shape) : found;
    if (!value.defined()) {
      missing.push_back(parameter.name);
    } else if (value.sizes() != at::IntArrayRef(parameter.shape)) {
      misshapen.push_back(
          fmt::format("{} is {}, not {}", parameter.name, shape_text(found.sizes()), shape_text(parameter.shape)));
    } else if (rules::find_non_finite(value)) {
      not_finite.push_back(parameter.name);
    } else {
      fitted.push_back({parameter.name, value});
    }
  }
  std::vector<std::string> unused;
  for (const auto& [name, value] : pretrained.tensors) {
    const auto& all = model->parameters.all();
    if (!is_head(name) && std::ranges::find(all, name, &nn::Parameter::name) == all.end()) unused.push_back(name);
  }

  if (!missing.empty()) findings.add(mismatch(pretrained, fmt::format("the weights lack {}", quoted_list(missing))));
  if (!misshapen.empty())
    findings.add(mismatch(pretrained, fmt::format("the weights have other shapes: {}", quoted_list(misshapen, 3))));
  if (!unused.empty() && missing.empty()) {
    Finding finding = mismatch(pretrained, fmt::format("the model has no place for {}", quoted_list(unused)));
    finding.severity = Severity::Warning;
    findings.add(finding);
  }
  if (!not_finite.empty()) {
    Origin where = pretrained.origin;
    where.layer = not_finite.front();
    findings.add({.code = Code::WeightsNonFinite,
                  .where = where,
                  .message = fmt::format("the weights hold NaN or Inf, in {}", quoted_list(not_finite)),
                  .fix = "take an earlier checkpoint of the run that wrote them"});
  }
  return fitted;
}

}  // namespace candor::video
