// Sketches give candidate pairs, which are confirmed on the images. The images must also match where the masks differ,
// or any two small objects on the same background would count.
#include "data/masks/near_copies.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <span>
#include <tuple>

#include "data/duplicates.h"
#include "data/masks/masks.h"
#include "data/sketch_index.h"
#include "ranks/stop_signal.h"

namespace candor::segment {
namespace {

constexpr int kMostNeighbours = 2048;

float squared_distance(std::span<const float> a, std::span<const float> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F, std::plus(),
                               [](float x, float y) { return (x - y) * (x - y); });
}

constexpr double kLeastCorrelation = 0.98;
constexpr double kAgreeingDice = 0.5;
// Each pair that is tried is decoded again.
constexpr size_t kMostPairsTried = 100;
constexpr int kComparedSide = 64;

// Normalises to mean 0 and length 1. Returns false if all the values are equal.
bool standardise(std::span<float> values) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (float& value : values) value = static_cast<float>(value - mean);
  const double length = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  if (length < 1e-6) return false;
  for (float& value : values) value = static_cast<float>(value / length);
  return true;
}

// The Dice score over the foreground classes, or 1 if both masks are empty.
template <class Cells>
double agreement(const Cells& a, const Cells& b, int background) {
  double shared = 0;
  double marked = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] < background || b[i] < background) continue;
    shared += a[i] == b[i] && a[i] != background ? 2 : 0;
    marked += (a[i] != background ? 1 : 0) + (b[i] != background ? 1 : 0);
  }
  return marked == 0 ? 1 : shared / marked;
}

// Candidates sort by mask agreement, lowest first, and then by image distance.
using Candidate = std::tuple<double, float, const MaskSample*, const MaskSample*>;

std::set<Candidate> candidates_among(const Samples& samples) {
  std::set<Candidate> best;
  for_each_alike(samples, [&](const MaskSample& first, const MaskSample& second, float distance) {
    if (first.mask.digest == second.mask.digest) return;
    const bool one_is_blank = (first.mask.levels == 1) != (second.mask.levels == 1);
    best.emplace(one_is_blank ? 0 : agreement(first.mask.sketch, second.mask.sketch, '0'), distance, &first, &second);
    if (best.size() > kMostPairsTried) best.erase(std::prev(best.end()));
  });
  return best;
}

std::optional<Finding> disagreement(const MaskSample& a, const MaskSample& b, const LabelMap& label_map) {
  if (a.image.height != b.image.height || a.image.width != b.image.width || a.image.channels != b.image.channels)
    return std::nullopt;
  const std::array masks = {label_map.read(a), label_map.read(b)};
  const double dice = agreement(masks[0].cells, masks[1].cells, 0);
  const bool are_copies = a.image.digest == b.image.digest;
  if (dice >= (are_copies ? 0.9 : kAgreeingDice)) return std::nullopt;

  const auto shrunk = [&](const FloatImage& planes) {
    return media::resized(planes, std::min(planes.height, kComparedSide), std::min(planes.width, kComparedSide),
                          media::Filter::Linear);
  };
  std::array images = {shrunk(read_image(a, a.image.channels, {})), shrunk(read_image(b, b.image.channels, {}))};
  if (!standardise(images[0].values) || !standardise(images[1].values)) return std::nullopt;
  FloatImage differs(1, a.image.height, a.image.width);
  std::ranges::transform(masks[0].cells, masks[1].cells, differs.values.begin(), std::not_equal_to());
  differs = shrunk(differs);
  double there = 0;
  double weight = 0;
  for (size_t i = 0; i < images[0].values.size(); ++i) {
    const double share = differs.values[i % differs.values.size()];
    there += share * std::pow(images[0].values[i] - images[1].values[i], 2);
    weight += share;
  }
  const double correlation = 1 - (squared_distance(images[0].values, images[1].values) / 2);
  const double correlation_there = 1 - (there / weight * static_cast<double>(images[0].values.size()) / 2);
  if (correlation < kLeastCorrelation || correlation_there < 0.95) return std::nullopt;

  const auto marked = [](const Grid& mask) {
    return std::ranges::count_if(mask.cells, [](int32_t label) { return label > 0; });
  };
  return Finding{
      .code = Code::LabelConflict,
      .where = a.mask_origin().with_sample(fmt::format("{} / {}", a.name, b.name)),
      .message = fmt::format(
          "'{}' and '{}' are {}, but their masks disagree: they mark {} and {} pixels, with a Dice of {:.2f}", a.name,
          b.name,
          are_copies ? "the same image" : fmt::format("nearly the same image (correlation {:.4f})", correlation),
          marked(masks[0]), marked(masks[1]), dice),
      .fix = "keep the mask that is right, or give it to both: the model cannot learn both",
      .related = {{b.mask_origin(), "is the other mask"}}};
}

// Skips blank images, which are all equal, and copies that were already reported for their conflicting masks.
void report_repeats(const Samples& samples, const Samples& test, const std::set<const MaskSample*>& in_conflict,
                    Findings& findings) {
  std::vector<ComparedSample> compared;
  std::set<std::pair<std::string_view, Split>> seen;
  for (const Samples* part : {&samples, &test}) {
    for (const MaskSample& sample : *part) {
      const bool is_repeat = !seen.emplace(sample.digest, sample.split).second;
      if (sample.image.levels != 1 && !(is_repeat && in_conflict.contains(&sample))) compared.push_back({&sample});
    }
  }
  check_duplicates(compared, "pixels", findings);
}

// Returns the slices at a quarter, a half and three quarters of the depth, each stretched to values from 0 to 1.
std::vector<FloatImage> quartile_slices(const MaskSample& sample) {
  const auto reader = media::open_volume(sample.image_source.file);
  const auto [depth, height, width] = reader->geometry.sides;
  std::vector<FloatImage> slices;
  for (int next = 0; const int quarter : {1, 2, 3}) {
    FloatImage& slice = slices.emplace_back(slices.empty() ? FloatImage(1, height, width) : FloatImage(slices.back()));
    for (; next <= depth * quarter / 4; ++next) reader->read(slice.values);
    const auto [least, most] = std::ranges::minmax(slice.values);
    for (float& value : slice.values) value = most > least ? (value - least) / (most - least) : 0;
  }
  return slices;
}

}  // namespace

void check_copies(const Samples& samples, const Samples& test, const LabelMap& label_map, Findings& findings) {
  std::set<const MaskSample*> in_conflict;
  const bool has_sketches = samples.empty() || !samples.front().volume;
  for (const auto& [seeming_dice, distance, a, b] : has_sketches ? candidates_among(samples) : std::set<Candidate>()) {
    throw_if_stopped();
    if (in_conflict.contains(a) && in_conflict.contains(b)) continue;
    if (const std::optional<Finding> finding = disagreement(*a, *b, label_map)) {
      findings.add_grouped("near copies", *finding);
      in_conflict.insert({a, b});
    }
  }
  report_repeats(samples, test, in_conflict, findings);
}

void for_each_alike(const Samples& samples, const AlikeVisitor& visit) {
  std::vector<std::string_view> sketches;
  for (const MaskSample& sample : samples) sketches.emplace_back(sample.image.sketch);
  const SketchIndex index(sketches);
  for (size_t one = 0; one < samples.size(); ++one) {
    throw_if_stopped();
    index.for_each_near(sketches[one], kMostNeighbours, [&](size_t other, float distance) {
      if (other != one) visit(samples[std::min(one, other)], samples[std::max(one, other)], distance);
    });
  }
}

NearCopySearch near_copy_search(const Samples& samples, const Samples& test) {
  NearCopySearch search;
  std::vector<const MaskSample*> all;
  for (const Samples* part : {&samples, &test}) {
    for (const MaskSample& sample : *part) {
      const std::string& sketch = sample.volume ? sample.volume->sketch : sample.image.sketch;
      if (search.add(sample, sketch, sample.image.width, sample.image.height, sample.group_or_digest()))
        all.push_back(&sample);
    }
  }
  search.read = [all = std::move(all)](size_t index) {
    if (all[index]->volume) return quartile_slices(*all[index]);
    return std::vector{read_image(*all[index], all[index]->image.channels, {})};
  };
  return search;
}

}  // namespace candor::segment
