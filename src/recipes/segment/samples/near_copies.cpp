// Sketches propose pairs, and the images themselves decide. They must be alike where the masks differ too, or any two
// small objects on one background would count.
#include "recipes/segment/samples/near_copies.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "engine/stop_signal.h"
#include "recipes/segment/samples/alike.h"
#include "recipes/segment/samples/pixels.h"

namespace candor::segment {
namespace {

constexpr double kLeastCorrelation = 0.98;
constexpr double kAgreeingDice = 0.5;
// Each pair that is tried is decoded again.
constexpr size_t kMostPairsTried = 100;
constexpr int kComparedSide = 64;

// To mean 0 and length 1. False if all are the same.
bool standardise(std::span<float> values) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (float& value : values) value = static_cast<float>(value - mean);
  const double length = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  if (length < 1e-6) return false;
  for (float& value : values) value = static_cast<float>(value / length);
  return true;
}

float squared_distance(std::span<const float> a, std::span<const float> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F, std::plus(),
                               [](float x, float y) { return (x - y) * (x - y); });
}

// Dice of all but the background, and 1 if both are empty.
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

// Those whose masks seem to differ most come first, and of them the most alike.
using Candidate = std::tuple<double, float, const Sample*, const Sample*>;

std::set<Candidate> candidates_among(const Samples& samples) {
  std::set<Candidate> best;
  for_each_alike(samples, [&](const Sample& first, const Sample& second, float distance) {
    if (first.mask.digest == second.mask.digest) return;
    const bool one_is_blank = (first.mask.levels == 1) != (second.mask.levels == 1);
    best.emplace(one_is_blank ? 0 : agreement(first.mask.sketch, second.mask.sketch, '0'), distance, &first, &second);
    if (best.size() > kMostPairsTried) best.erase(std::prev(best.end()));
  });
  return best;
}

std::optional<Finding> disagreement(const Sample& a, const Sample& b, const Legend& legend) {
  if (a.image.height != b.image.height || a.image.width != b.image.width || a.image.channels != b.image.channels)
    return std::nullopt;
  const std::array masks = {legend.read(a), legend.read(b)};
  const double dice = agreement(masks[0].cells, masks[1].cells, 0);
  const bool are_copies = a.image.digest == b.image.digest;
  if (dice >= (are_copies ? 0.9 : kAgreeingDice)) return std::nullopt;

  const auto shrunk = [&](const Planes& planes) {
    return media::resized(planes, std::min(planes.height, kComparedSide), std::min(planes.width, kComparedSide),
                          media::Filter::Linear);
  };
  std::array images = {shrunk(read_image(a, a.image.channels, {})), shrunk(read_image(b, b.image.channels, {}))};
  if (!standardise(images[0].values) || !standardise(images[1].values)) return std::nullopt;
  Planes differs(1, a.image.height, a.image.width);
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

void report_repeats(const Samples& samples, const std::set<const Sample*>& in_conflict, Findings& findings) {
  std::map<std::string_view, const Sample*> by_digest;
  for (const Sample& sample : samples) {
    const Sample& first = *by_digest.try_emplace(sample.image.digest, &sample).first->second;
    const bool leaks = first.side != sample.side;
    if (&first == &sample || sample.image.levels == 1 || (!leaks && in_conflict.contains(&sample))) continue;
    findings.add_grouped("copy", {.code = leaks ? Code::SplitLeak : Code::SampleDuplicate,
                                  .where = sample.image_origin(),
                                  .message = fmt::format("'{}' is the same image as '{}'{}", sample.name, first.name,
                                                         leaks ? ", on the other side of the split" : ""),
                                  .fix = leaks ? "keep it on one side, or the score will flatter the model"
                                               : "remove one, or it counts twice",
                                  .related = {{first.image_origin(), "is the other"}}});
  }
}

}  // namespace

void check_copies(const Samples& samples, const Legend& legend, Findings& findings) {
  std::set<const Sample*> in_conflict;
  for (const auto& [seeming_dice, distance, a, b] : candidates_among(samples)) {
    throw_if_stopped();
    if (in_conflict.contains(a) && in_conflict.contains(b)) continue;
    if (const std::optional<Finding> finding = disagreement(*a, *b, legend)) {
      findings.add_grouped("near copies", *finding);
      in_conflict.insert({a, b});
    }
  }
  report_repeats(samples, in_conflict, findings);
}

}  // namespace candor::segment
