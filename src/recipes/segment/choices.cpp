#include "recipes/segment/choices.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "config/flags.h"
#include "diag/phrases.h"
#include "engine/open_choices.h"
#include "recipes/segment/options.h"

namespace candor::segment {
namespace {

constexpr int kUsualSide = 256;
// A rarer class weighs no more than one of this share.
constexpr double kLeastShare = 1e-4;

// The middle image, shrunk to the usual side and rounded to what the U-Net need not pad.
Extent suited_size(const Samples& samples, bool is_tiled) {
  std::vector<Extent> sizes;
  for (const Sample& sample : samples) sizes.push_back({sample.image.height, sample.image.width});
  std::ranges::stable_sort(sizes, {}, [](Extent size) { return int64_t{size.height} * size.width; });
  const Extent middle = sizes[sizes.size() / 2];
  const double scale =
      is_tiled ? 1 : std::min(1.0, static_cast<double>(kUsualSide) / std::max(middle.height, middle.width));
  const auto side = [&](int pixels) {
    return std::clamp(16 * static_cast<int>(std::lround(pixels * scale / 16)), 32, kUsualSide);
  };
  return {side(middle.height), side(middle.width)};
}

// Each image counts once, or once for each of its windows.
std::vector<double> class_shares(const Spec& spec, const Samples& samples) {
  std::vector<double> shares(spec.classes);
  for (const Sample& sample : samples) {
    const double weight = spec.is_tiled ? 1 : 1 / (static_cast<double>(sample.mask.height) * sample.mask.width);
    for (size_t label = 0; const int64_t pixels : spec.legend.pixels_by_class(sample.mask, spec.classes))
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
  const auto holder = std::ranges::find_if(training, [&](const Sample& sample) {
    return last < 0 || spec.legend.pixels_by_class(sample.mask, spec.classes)[last] > 0;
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
         .where = config.has("n-classes") ? config.origin("n-classes") : holder->mask_origin(),
         .message =
             fmt::format("of the {}, no training mask has {}", counted(spec.classes, "class"), quoted_list(absent)),
         .cause = fmt::format("the highest value is {}, as in '{}'", spec.class_name(last), holder->name),
         .fix = "list the values that are classes in --mask-values: a class that is in no mask scores a Dice of 1"});
  }
}

}  // namespace

int64_t windows_in(const Facts& image, Extent size) {
  const auto along = [](int pixels, int window) { return std::max(1.0, static_cast<double>(pixels) / window); };
  return std::llround(along(image.height, size.height) * along(image.width, size.width));
}

void choose_old_defaults(Config& config, Findings& findings) {
  config.choose("optimizer", "sgd");
  if (config.text("optimizer") == "sgd") {
    config.choose("lr", 0.1);
    config.choose("nesterov", true);
    config.choose("weight-decay", 1e-4);
    config.choose("schedule", "step");
    config.choose("milestones", std::vector<int64_t>{41, 81, 121, 161, 201, 241});
  }
  config.choose("schedule", "constant");
  config.choose("batch-size", int64_t{64});
  config.choose("val-batch-size", int64_t{32});
  config.choose("epochs", int64_t{250});
  config.choose("size", "112x144");
  config.choose("class-weights", "inverse");
  config.choose("dice-weight", 0.0);
  config.choose("rotation", 2.5);
  if (!config.typed("val-fraction")) config.choose("fold", int64_t{2});
  findings.add(
      {.code = Code::DefaultsChosen,
       .message = "flags that are not given take the defaults of the Torch7 U-Net",
       .cause = "a flag is spelt as in its scripts",
       .fix = "none needed; unlike them, candor uses all the images, and SGD's rate does fall after epoch 41"});
}

void choose_defaults(Config& config, const Samples& training, const std::optional<Extent>& inherited, bool on_gpu,
                     Findings& findings) {
  const OpenChoices open(config, {"size"});
  const Extent suited = inherited.value_or(suited_size(training, config.is_on("tile")));
  config.choose("size", fmt::format("{}x{}", suited.height, suited.width));
  int64_t samples = 0;
  for (const Sample& sample : training)
    samples += config.is_on("tile") ? windows_in(sample.image, size_flag(config)) : 1;
  config.choose("batch-size",
                std::clamp<int64_t>(std::bit_floor(static_cast<uint64_t>(samples / 16)), 4, on_gpu ? 16 : 8));
  const int64_t per_update = config.integer("batch-size") * config.integer("accumulate");
  const int64_t updates = inherited ? 300 : 1000;
  config.choose("epochs", std::clamp<int64_t>(updates * per_update / samples, inherited ? 10 : 30, 100));
  config.choose("optimizer", config.typed("nesterov") || config.typed("dampening") ? "sgd" : "adam");
  const bool is_sgd = config.text("optimizer") == "sgd";
  config.choose("lr", inherited ? (is_sgd ? 0.01 : 3e-4) : (is_sgd ? 0.03 : 1e-3));
  if (is_sgd) config.choose("weight-decay", 1e-4);
  config.choose("class-weights", "sqrt");
  config.choose("dice-weight", 1.0);
  config.choose("rotation", 10.0);
  open.report(training_reason(inherited.has_value(), std::ssize(training), "image"), findings);
}

void weigh_classes(Spec& spec, const Samples& training, const Config& config, Findings& findings) {
  const std::vector<double> shares = class_shares(spec, training);
  // The masks that are at fault may be the ones that hold a class.
  if (!findings.has_errors()) report_absent_classes(spec, training, shares, config, findings);

  const std::string rule = config.text("class-weights");
  const double power = rule == "inverse" ? -1 : rule == "sqrt" ? -0.5 : 0;
  spec.class_weights.clear();
  for (const double share : shares)
    spec.class_weights.push_back(share > 0 ? std::pow(std::max(share, kLeastShare), power) : 1);
  const double mean = std::inner_product(shares.begin(), shares.end(), spec.class_weights.begin(), 0.0);
  spec.handicaps.clear();
  for (double& weight : spec.class_weights) {
    if (mean > 0) weight /= mean;
    // Weights make a model see too much of a rare class, and undoing them in full makes a young model see none.
    spec.handicaps.push_back(std::sqrt(weight));
  }
}

void apply_flags(Spec& spec, const Config& config, Findings& findings) {
  if (config.has("size")) spec.size = size_flag(config);
  if (config.has("tile")) spec.is_tiled = config.is_on("tile");
  if (!config.has("threshold")) return;
  if (spec.classes == 2) {
    spec.handicaps = {1 - config.number("threshold"), config.number("threshold")};
  } else if (config.typed("threshold")) {
    findings.add(no_effect(config, "threshold", "the model has more than two classes"));
  }
}

}  // namespace candor::segment
