#include "data/masks/intensity.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "data/masks/options.h"

namespace candor::segment {
namespace {

using media::Depth;
using media::Range;
using DeepImages = std::vector<const MaskSample*>;

constexpr auto kDeepDepths = std::to_array({Depth::Words, Depth::Floats});

std::string name_of(Depth depth) { return depth == Depth::Floats ? "float" : "integer"; }

// The default range of each bit depth.
Range usual_range(Depth depth) {
  return {0, depth == Depth::Floats ? 1.0F : depth == Depth::Words ? 65535.0F : 255.0F};
}

DeepImages images_of_depth(const Samples& samples, Depth depth) {
  DeepImages images;
  for (const MaskSample& sample : samples) {
    if (sample.image.depth == depth) images.push_back(&sample);
  }
  return images;
}

template <class Figure>
float quantile_of(const DeepImages& images, double share, const Figure& figure) {
  std::vector<float> values;
  values.reserve(images.size());
  for (const MaskSample* sample : images) values.push_back(figure(sample->image));
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

Range own_extremes(const Facts& image) {
  return media::without_outliers({image.least, image.most, image.low, image.high});
}

// Returns the range of values, ignoring each image's outlier pixels and then the outlier images.
Range extremes_of(const DeepImages& images) {
  constexpr double kOddShare = 0.05;
  const float low = quantile_of(images, kOddShare, [](const Facts& image) { return own_extremes(image)[0]; });
  const float high = quantile_of(images, 1 - kOddShare, [](const Facts& image) { return own_extremes(image)[1]; });
  Range all = {low, high};
  for (const MaskSample* sample : images) {
    const auto [least, most] = own_extremes(sample->image);
    const Range kept = low < high ? media::without_outliers({least, most, low, high}) : Range{least, most};
    all = {std::min(all[0], kept[0]), std::max(all[1], kept[1])};
  }
  return all;
}

// Whether the images differ in gain. Content moves an image's peak or its typical value, but only gain moves both
// alike. Floats from 0 to 1 (`is_unit`) share a scale, on which one photograph may well be twice as bright as another.
bool gains_differ(DeepImages images, bool is_unit) {
  std::erase_if(images, [](const MaskSample* sample) { return sample->image.typical == 0; });
  if (images.size() < 2) return false;
  const auto peak = [](const Facts& image) { return std::max(std::abs(image.low), std::abs(image.high)); };
  const float usual_peak = quantile_of(images, 0.5, peak);
  const float usual_typical = quantile_of(images, 0.5, [](const Facts& image) { return image.typical; });
  const auto share_off_by = [&](float factor) {
    const auto count = std::ranges::count_if(images, [&](const MaskSample* sample) {
      const auto [less, more] = std::minmax({peak(sample->image) / usual_peak, sample->image.typical / usual_typical});
      return less >= factor || more * factor <= 1;
    });
    return static_cast<double>(count) / static_cast<double>(images.size());
  };
  return share_off_by(8) >= 0.02 || (!is_unit && share_off_by(2) >= 0.1);
}

void report_no_data(const Samples& samples, Findings& findings) {
  for (const MaskSample& sample : samples) {
    const Facts& image = sample.image;
    if (!image.has_no_data) continue;
    findings.add_grouped(
        image.declares_no_data ? "declared" : fmt::to_string(image.no_data),
        {.code = Code::NoDataPixels,
         .where = sample.image_origin(),
         .message =
             fmt::format("{} has pixels with no data, and they are read as black", sample.image_source.place().text()),
         .cause = image.declares_no_data ? "the file declares their value"
                                         : fmt::format("they hold {:g}, and its other values reach from {:g} to {:g}",
                                                       image.no_data, image.least, image.most),
         .fix = "none needed, if the value is no measurement; --ignore-value keeps a mask's pixels out of the loss",
         .severity = image.declares_no_data ? Severity::Note : Severity::Warning});
  }
}

void report_clipped(const DeepImages& images, Range range, Findings& findings) {
  const auto [black, white] = range;
  for (const MaskSample* sample : images) {
    const Facts& image = sample->image;
    if (image.typical <= std::max(std::abs(black), std::abs(white)) + (white - black)) continue;
    findings.add_grouped(
        "clipped",
        {.code = Code::PixelScaleMismatch,
         .where = sample->image_origin(),
         .message = fmt::format(
             "this image's values reach from {:g} to {:g}, far beyond the others' {:g} to {:g}, so most are clipped",
             image.least, image.most, black, white),
         .fix = "store it as the others are, or pass --normalize per-image"});
  }
}

}  // namespace

PixelRanges PixelRanges::choose(const Samples& samples, const Config& config, Findings& findings) {
  report_no_data(samples, findings);
  PixelRanges chosen;
  bool differ = false;
  std::string ranges_text;
  for (const Depth depth : kDeepDepths) {
    const DeepImages images = images_of_depth(samples, depth);
    if (images.empty()) continue;
    const auto [least, most] = extremes_of(images);
    const Range range = chosen.ranges[name_of(depth)] = media::range_around(least, most, depth);
    differ = differ || gains_differ(images, depth == Depth::Floats && range == usual_range(depth));
    ranges_text +=
        fmt::format("{}{:g} to {:g}", ranges_text.empty() ? "" : ", and in float files ", range[0], range[1]);
  }
  chosen.is_per_image = config.has(opt::kNormalize) ? config.value(opt::kNormalize) == "per-image" : differ;
  if (!config.has(opt::kNormalize) && !chosen.ranges.empty()) {
    findings.add({.code = Code::DefaultsChosen,
                  .message = differ
                                 ? "intensities are normalised per image, each by its own 0.5th and 99.5th percentiles"
                                 : fmt::format("intensities are normalised per set: {} becomes 0 to 1", ranges_text),
                  .cause = differ ? "some images are several times as bright as others throughout"
                                  : "the images share one scale",
                  .fix = differ ? "if their values have a unit, pass --normalize per-set"
                                : "--normalize per-image scales each image alone"});
  }
  if (chosen.is_per_image) chosen.ranges.clear();
  for (const Depth depth : kDeepDepths) {
    if (chosen.ranges.contains(name_of(depth)))
      report_clipped(images_of_depth(samples, depth), chosen.ranges.at(name_of(depth)), findings);
  }
  return chosen;
}

void PixelRanges::extend(const Samples& samples, Findings& findings) {
  report_no_data(samples, findings);
  for (const Depth depth : kDeepDepths) {
    const DeepImages images = images_of_depth(samples, depth);
    if (images.empty() || is_per_image) continue;
    const auto [least, most] = extremes_of(images);
    const auto [entry, is_new] = ranges.try_emplace(name_of(depth), media::range_around(least, most, depth));
    const auto [low, high] = entry->second;
    const float span = high - low;
    const bool is_doubtful = is_new ? entry->second != usual_range(depth)
                                    : most > high + span || least < low - span || most < low + (span / 32);
    if (!is_doubtful) continue;
    findings.add(
        {.code = Code::PixelScaleMismatch,
         .where =
             std::ranges::max(images, {}, [](const MaskSample* sample) { return sample->image.most; })->image_origin(),
         .message =
             fmt::format("the images' values reach from {:g} to {:g}, and {:g} is taken as black and {:g} as white",
                         least, most, low, high),
         .cause = is_new ? "the model was trained on images of another bit depth"
                         : "that is the range of the images that the model was trained on",
         .fix = "store them as the training images were stored"});
  }
}

void PixelRanges::normalise(media::FloatImage& image, const Facts& facts) const {
  const auto stored = facts.depth == Depth::Bytes ? ranges.end() : ranges.find(name_of(facts.depth));
  Range range = stored == ranges.end() ? usual_range(facts.depth) : stored->second;
  if (is_per_image) {
    const media::Levels levels =
        facts.depth == Depth::Bytes ? media::levels_of(image, {}) : media::Levels{.low = facts.low, .high = facts.high};
    range = {levels.low, levels.high > levels.low ? levels.high : std::numeric_limits<float>::max()};
  }
  const auto [black, white] = range;
  // If the run's range includes the no-data value, the model was trained on that value, so it is kept.
  if (facts.has_no_data && (facts.no_data < black || facts.no_data > white))
    std::ranges::replace(image.values, facts.no_data, black);
  for (float& value : image.values) value = (value - black) / (white - black);
  if (!is_per_image && stored == ranges.end()) return;
  for (float& value : image.values) value = std::clamp(value, -1.0F, 2.0F);
}

}  // namespace candor::segment
