#include "recipes/segment/choices.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/open_choices.h"
#include "recipes/segment/flags.h"
#include "tasks/segment/datasets.h"

namespace candor::segment {
namespace {

constexpr int kUsualSide = 256;
// Class frequencies are floored at this, which caps the weight of a very rare class.
constexpr double kLeastShare = 1e-4;

// The median image size, scaled down to kUsualSide and rounded so that the U-Net needs no padding.
Extent suited_size(const Samples& samples, bool is_tiled) {
  std::vector<Extent> sizes;
  for (const MaskSample& sample : samples) sizes.push_back({sample.image.height, sample.image.width});
  std::ranges::stable_sort(sizes, {}, [](Extent size) { return int64_t{size.height} * size.width; });
  const Extent middle = sizes[sizes.size() / 2];
  const double scale =
      is_tiled ? 1 : std::min(1.0, static_cast<double>(kUsualSide) / std::max(middle.height, middle.width));
  const auto side = [&](int pixels) {
    return std::clamp(16 * static_cast<int>(std::lround(pixels * scale / 16)), 32, kUsualSide);
  };
  return {side(middle.height), side(middle.width)};
}

// Returns each class's fraction of the pixels. Each image counts equally or, under --tile, by its area.
std::vector<double> class_shares(const Spec& spec, const Samples& samples) {
  std::vector<double> shares(spec.classes);
  for (const MaskSample& sample : samples) {
    const double weight = spec.is_tiled ? 1 : 1 / (static_cast<double>(sample.mask.height) * sample.mask.width);
    for (size_t label = 0; const int64_t pixels : spec.label_map.pixels_by_class(sample.mask, spec.classes))
      shares[label++] += weight * static_cast<double>(pixels);
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

void report_absent_classes(const Spec& spec, const Samples& training, std::span<const double> shares,
                           const Config& config, Findings& findings) {
  std::vector<std::string> absent;
  int last = -1;
  for (int label = 0; label < spec.classes; ++label) {
    if (shares[label] > 0) {
      last = label;
    } else {
      absent.push_back(std::to_string(label));
    }
  }
  const auto holder = std::ranges::find_if(training, [&](const MaskSample& sample) {
    return last < 0 || spec.label_map.pixels_by_class(sample.mask, spec.classes)[last] > 0;
  });
  if (std::ssize(absent) + 1 >= spec.classes) {
    findings.add({.code = Code::SingleClass,
                  .where = holder->mask_origin(),
                  .message = fmt::format("every training mask is {}, so there is nothing to learn",
                                         last == 0 ? "empty" : "filled with one value"),
                  .cause = last < 0 ? "all their pixels are ignored"
                                    : fmt::format("they hold only the value {}{}", spec.class_name(last),
                                                  last == 0 ? ", the background" : ""),
                  .fix = "see how the masks were saved, and that some with a marked region are left for training"});
  } else if (!absent.empty() && (absent.size() > 1 || shares[0] > 0)) {
    findings.add(
        {.code = Code::ClassEmpty,
         .where = config.has(opt::kNClasses) ? config.origin(opt::kNClasses) : holder->mask_origin(),
         .message =
             fmt::format("of the {}, no training mask has {}", counted(spec.classes, "class"), quoted_list(absent)),
         .cause = fmt::format("the highest value is {}, as in '{}'", spec.class_name(last), holder->name),
         .fix = "list the values that are classes in --mask-values: a class that is in no mask scores a Dice of 1"});
  }
}

}  // namespace

void choose_old_defaults(Config& config, Findings& findings) {
  config.choose(opt::kOptimizer, "sgd");
  if (config.value(opt::kOptimizer) == "sgd") {
    config.choose(opt::kLr, 0.1);
    config.choose(opt::kNesterov, true);
    config.choose(opt::kWeightDecay, 1e-4);
    config.choose(opt::kSchedule, "step");
    config.choose(opt::kMilestones, std::vector<int64_t>{41, 81, 121, 161, 201, 241});
  }
  config.choose(opt::kSchedule, "constant");
  config.choose(opt::kBatchSize, 64);
  config.choose(opt::kValBatchSize, 32);
  config.choose(opt::kEpochs, 250);
  config.choose(opt::kSize, "112x144");
  config.choose(opt::kClassWeights, "inverse");
  config.choose(opt::kDiceWeight, 0.0);
  config.choose(opt::kRotation, 2.5);
  if (!config.is_explicit(opt::kValFraction)) config.choose(opt::kFold, 2);
  findings.add(
      {.code = Code::DefaultsChosen,
       .message = "flags that are not given take the defaults of the Torch7 U-Net",
       .cause = "a flag is spelt as in its scripts",
       .fix = "none needed; unlike them, candor uses all the images, and SGD's rate does fall after epoch 41"});
}

void choose_defaults(Config& config, const Samples& training, const std::optional<Extent>& inherited, bool on_gpu,
                     Findings& findings) {
  const OpenChoices open(config, {opt::kSize});
  const Extent suited = inherited.value_or(suited_size(training, config.is_on(opt::kTile)));
  config.choose(opt::kSize, fmt::format("{}x{}", suited.height, suited.width));
  int64_t samples = 0;
  for (const MaskSample& sample : training)
    samples += config.is_on(opt::kTile) ? windows_in(sample.image, size_flag(config)) : 1;
  config.choose(opt::kBatchSize,
                std::clamp<int64_t>(std::bit_floor(static_cast<uint64_t>(samples / 16)), 4, on_gpu ? 16 : 8));
  const int64_t per_update = config.value(opt::kBatchSize) * config.value(opt::kAccumulate);
  const int64_t updates = inherited ? 300 : 1000;
  config.choose(opt::kEpochs, std::clamp<int64_t>(updates * per_update / samples, inherited ? 10 : 30, 100));
  config.choose(opt::kOptimizer,
                config.is_explicit(opt::kNesterov) || config.is_explicit(opt::kDampening) ? "sgd" : "adam");
  const bool is_sgd = config.value(opt::kOptimizer) == "sgd";
  config.choose(opt::kLr, inherited ? (is_sgd ? 0.01 : 3e-4) : (is_sgd ? 0.03 : 1e-3));
  if (is_sgd) config.choose(opt::kWeightDecay, 1e-4);
  config.choose(opt::kClassWeights, "sqrt");
  config.choose(opt::kDiceWeight, 1.0);
  config.choose(opt::kRotation, 10.0);
  open.report(training_reason(inherited.has_value(), std::ssize(training), "image"), findings);
}

void weigh_classes(Spec& spec, const Samples& training, const Config& config, Findings& findings) {
  const std::vector<double> shares = class_shares(spec, training);
  // The masks that were dropped for errors may be the ones that hold a class.
  if (!findings.has_errors()) report_absent_classes(spec, training, shares, config, findings);

  const std::string rule = config.value(opt::kClassWeights);
  const double power = rule == "inverse" ? -1 : rule == "sqrt" ? -0.5 : 0;
  spec.class_weights.clear();
  for (const double share : shares)
    spec.class_weights.push_back(share > 0 ? std::pow(std::max(share, kLeastShare), power) : 1);
  const double mean = std::inner_product(shares.begin(), shares.end(), spec.class_weights.begin(), 0.0);
  spec.class_thresholds.clear();
  for (double& weight : spec.class_weights) {
    if (mean > 0) weight /= mean;
    // Class weights make a model over-predict a rare class. Undoing them in full would make an undertrained model miss
    // it.
    spec.class_thresholds.push_back(std::sqrt(weight));
  }
}

void apply_flags(Spec& spec, const Config& config, Findings& findings) {
  if (config.has(opt::kSize)) spec.size = size_flag(config);
  if (config.has(opt::kTile)) spec.is_tiled = config.is_on(opt::kTile);
  if (!config.has(opt::kThreshold)) return;
  if (spec.classes == 2) {
    spec.class_thresholds = {1 - config.value(opt::kThreshold), config.value(opt::kThreshold)};
  } else {
    note_no_effect(config, {opt::kThreshold}, "the model has more than two classes", findings);
  }
}

}  // namespace candor::segment
