#include "recipes/video/choose_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "config/flags.h"
#include "recipes/video/flags.h"
#include "recipes/video/pixel_scale.h"

namespace candor::video {
namespace {

// The estimate from the weights is rough, and the mistakes that matter are factors of 70 and 255.
constexpr double kToleratedSpreadRatio = 8;

class Chooser {
 public:
  Chooser(const Config& config, const Pretrained* weights, Findings& findings)
      : config_(config), weights_(weights), findings_(findings) {}

  // Applies an explicit flag. If the weights already fix the value, it only records a disagreement.
  template <class T>
  void take(const Option<T>& option, T& value, bool is_settled, const std::function<T(T)>& as_built = std::identity()) {
    if (!config_.is_explicit(option)) return;
    const T given = as_built(config_.value(option));
    if (weights_ == nullptr || !is_settled) {
      value = given;
    } else if (given != as_built(value)) {
      contradicted_.push_back(option);
      true_values_.push_back(fmt::format("{} {}", config_.origin(option).flag, value));
    }
  }

  template <class T>
  void take_if(bool applies, const std::string& family, const Option<T>& option, T& value,
               const std::function<T(T)>& as_built = std::identity()) {
    if (applies) {
      take(option, value, true, as_built);
    } else {
      note_no_effect(config_, {option}, "the model is a " + family, findings_);
    }
  }

  void report(const Architecture& net) {
    if (contradicted_.empty()) return;
    report_disagreement(config_, contradicted_,
                        fmt::format("they are of a {}, which is {}", model_name(net), fmt::join(true_values_, " ")),
                        weights_->origin, findings_);
  }

 private:
  const Config& config_;
  const Pretrained* weights_;
  Findings& findings_;
  std::vector<OptionInfo> contradicted_;
  std::vector<std::string> true_values_;
};

void take_flags(const Config& config, Generation generation, const Pretrained* weights, Spec& spec,
                Findings& findings) {
  Architecture& net = spec.architecture;
  Chooser chooser(config, weights, findings);
  chooser.take(opt::kModel, net.family, true);
  const bool has_fixed_widths = net.family == "wideresnet" || net.family == "resnext" || net.family == "densenet";
  if (weights == nullptr && has_fixed_widths) net.depth = depths_of(net.family).front().depth;
  chooser.take(opt::kModelDepth, net.depth, true);
  chooser.take_if(net.family != "densenet", net.family, opt::kResnetShortcut, net.shortcut);
  chooser.take_if<double>(!has_fixed_widths, net.family, opt::kResnetWidenFactor, net.widen_factor,
                          [](double factor) { return std::floor(factor * 512) / 512; });
  chooser.take_if(net.family == "wideresnet", net.family, opt::kWideResnetK, net.wide_k);
  chooser.take_if(net.family == "resnext", net.family, opt::kResnextCardinality, net.cardinality);
  chooser.take(opt::kConv1TSize, net.stem_time_size, weights != nullptr && !weights->is_2d);
  chooser.take(opt::kConv1TStride, net.stem_time_stride, false);
  std::string input = net.channels == 2 ? "flow" : "rgb";
  chooser.take(opt::kInputType, input, true);
  net.channels = input == "flow" ? 2 : 3;
  if (config.is_explicit(opt::kNoMaxPool)) net.max_pool = !config.is_on(opt::kNoMaxPool);
  chooser.take(opt::kSampleSize, spec.clip.size, false);
  chooser.take(opt::kSampleDuration, spec.clip.frames, false);
  chooser.take(opt::kSampleTStride, spec.clip.stride, false);
  chooser.report(net);
  if (weights != nullptr) return;
  net.stem_width = static_cast<int64_t>(64 * net.widen_factor);
  if (net.family == "wideresnet" && generation != Generation::Of2018) net.stem_width = 64 * net.wide_k;
}

void choose_pixels(const Config& config, Generation generation, const Pretrained* weights, Spec& spec,
                   Findings& findings) {
  if (weights != nullptr)
    generation = spread_of(spec.pixels) > kToleratedSpreadRatio ? Generation::Of2018 : Generation::Of2020;
  const std::optional<PixelFlags> given = explicit_pixel_flags(config, generation);
  if (given || weights == nullptr) spec.pixels = pixel_scale(given.value_or(PixelFlags{.generation = generation}));
  if (!given || weights == nullptr) return;
  const double expected = weights->input_spread.value_or(spread_of(weights->spec.pixels));
  const double ratio = spread_of(spec.pixels) / expected;
  if (std::max(ratio, 1 / ratio) < kToleratedSpreadRatio) return;
  const std::initializer_list<OptionInfo> names = {opt::kNormValue, opt::kStdNorm,     opt::kValueScale,
                                                   opt::kNoStdNorm, opt::kMeanDataset, opt::kNoMeanNorm};
  const OptionInfo& flag =
      *std::ranges::find_if(names, [&](const OptionInfo& name) { return config.is_explicit(name); });
  findings.add(
      {.code = Code::PixelScaleMismatch,
       .where = config.origin(flag),
       .message = fmt::format("{} makes the inputs about {:.0f} times {} than those that the weights were trained on",
                              config.as_written(flag), std::max(ratio, 1 / ratio), ratio < 1 ? "smaller" : "larger"),
       .fix = "leave it out: the scale is read from the weights",
       .related = {{weights->origin, "holds the weights"}}});
}

}  // namespace

std::string model_name(const Architecture& net) {
  return fmt::format("{}-{}{}", net.family, net.depth,
                     net.family == "densenet" ? "" : " with shortcut " + net.shortcut);
}

std::optional<Spec> choose_spec(const Config& config, Generation generation, const Pretrained* weights,
                                Findings& findings) {
  Spec spec = weights != nullptr ? weights->spec : Spec();
  take_flags(config, generation, weights, spec, findings);
  choose_pixels(config, generation, weights, spec, findings);

  std::vector<int64_t> depths;
  for (const Depth& depth : depths_of(spec.architecture.family)) depths.push_back(depth.depth);
  if (std::ranges::find(depths, spec.architecture.depth) != depths.end()) return spec;
  findings.add({.code = Code::Usage,
                .where = config.origin(opt::kModelDepth),
                .message = fmt::format("there is no {} of depth {}", spec.architecture.family, spec.architecture.depth),
                .fix = fmt::format("make it one of {}", fmt::join(depths, ", "))});
  return std::nullopt;
}

}  // namespace candor::video
