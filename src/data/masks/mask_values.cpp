#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "data/masks/label_map.h"

namespace candor::segment {
namespace {

template <class Rename>
void rename_values(Facts& mask, const Rename& rename) {
  std::map<int32_t, int64_t> pixels;
  for (const auto& [value, count] : mask.pixels) {
    const int32_t renamed = mask.renamed[value] = rename(value);
    pixels[renamed] += count;
    mask.is_corrected = mask.is_corrected || renamed != value;
  }
  mask.pixels = std::move(pixels);
}

// Returns the channel, from 1, that holds `mark` if the others hold 0. Returns 0 for black, and otherwise nullopt.
std::optional<int32_t> plane_of_colour(int32_t value, int32_t mark) {
  for (int32_t plane = 1; plane <= 3; ++plane) {
    if (value == kColour + (mark << (24 - (8 * plane)))) return plane;
  }
  return value == 0 ? std::optional(0) : std::nullopt;
}

// Returns the plane number of a one-hot mask's value. Three planes of 0 and 1 were read as colours.
std::optional<int32_t> plane_of(const Facts& mask, int32_t value) {
  if (mask.is_one_hot) return value;
  if (mask.channels != 3) return std::nullopt;
  return plane_of_colour(value, mask.depth == media::Depth::Floats ? 255 : 1);
}

// The first plane is the background, unless some pixels are in no plane. Then those are the background.
void number_planes(Samples& samples, Findings& findings) {
  std::set<int32_t> planes;
  for (const MaskSample& sample : samples) {
    for (const auto& [value, count] : sample.mask.pixels) {
      const std::optional<int32_t> plane = plane_of(sample.mask, value);
      if (!plane) return;
      planes.insert(*plane);
    }
  }
  if (planes.empty() || *planes.rbegin() == 0) return;
  const int32_t background = planes.contains(0) ? 0 : 1;
  for (MaskSample& sample : samples)
    rename_values(sample.mask, [&](int32_t value) { return *plane_of(sample.mask, value) - background; });
  findings.add({.code = Code::DefaultsChosen,
                .where = samples.front().mask_origin(),
                .message = fmt::format("the masks are one-hot, with a plane for each class, and the background is {}",
                                       background == 0 ? "what no plane marks" : "the first plane")});
}

using Palette = std::map<int32_t, int32_t>;

// Whether `own` gives a colour a different index than earlier masks did, and one of the two indices has two colours.
bool disagree(const Palette& by_colour, const Palette& by_index, const Palette& own) {
  return std::ranges::any_of(own, [&](const auto& entry) {
    const auto [index, colour] = entry;
    const auto known = by_colour.find(colour);
    if (known == by_colour.end() || known->second == index) return false;
    const auto other = own.find(known->second);
    return other != own.end() ? other->second != colour : by_index.contains(index) && by_index.at(index) != colour;
  });
}

// PNG optimisers reorder each file's palette. If the palettes disagree, the colours are taken as the classes.
void align_palettes(Samples& samples, const LabelMap* known, Findings& findings) {
  Palette by_colour;
  Palette by_index;
  const auto learn = [&](int32_t index, int32_t colour) {
    by_colour.try_emplace(colour, index);
    by_index.try_emplace(index, colour);
  };
  const bool knows_palette = known != nullptr && !known->palette.empty();
  for (const int32_t value : knows_palette ? known->values : std::vector<int32_t>()) {
    if (value >= 0 && value < std::ssize(known->palette)) learn(value, known->palette[value]);
  }
  const Palette known_indices = by_colour;
  const MaskSample* odd = nullptr;
  for (const MaskSample& sample : samples) {
    const bool needs_colours =
        known != nullptr && !knows_palette && std::ranges::any_of(sample.mask.palette, [&](const auto& entry) {
          return !known->class_of(entry.first) && known->class_of(value_of_colour(entry.second));
        });
    if (odd == nullptr && (needs_colours || disagree(by_colour, by_index, sample.mask.palette))) odd = &sample;
    for (const auto& [index, colour] : sample.mask.palette) learn(index, colour);
  }
  if (odd == nullptr) return;
  for (MaskSample& sample : samples) {
    const Palette palette = std::exchange(sample.mask.palette, {});
    if (palette.empty()) continue;
    rename_values(sample.mask, [&](int32_t index) {
      const int32_t colour = palette.at(index);
      return known_indices.contains(colour) ? known_indices.at(colour) : value_of_colour(colour);
    });
  }
  findings.add(
      {.code = Code::DefaultsChosen,
       .where = odd->mask_origin(),
       .message = "the masks are read by their colours, and not by their indices",
       .cause = "this one's palette numbers its colours otherwise than the others, or than the model's classes"});
}

}  // namespace

void reconcile_values(Samples& samples, const LabelMap* known, Findings& findings) {
  const bool knows_colours = known != nullptr && !known->values.empty() && std::ranges::max(known->values) >= kColour;
  if (!knows_colours) number_planes(samples, findings);
  align_palettes(samples, known, findings);
}

std::optional<int32_t> declared_ignored_value(const Samples& samples, Findings& findings) {
  std::set<int32_t> declared;
  std::set<int32_t> values;
  for (const MaskSample& sample : samples) {
    if (sample.mask.has_no_data) declared.insert(static_cast<int32_t>(sample.mask.no_data));
    for (const auto& [value, count] : sample.mask.pixels) values.insert(value);
  }
  // Rasterising tools often declare the background as no-data. It must not be ignored if no other value can replace it.
  if (declared.size() != 1 || declared.contains(0) || values.size() < 3 || !values.contains(0)) return std::nullopt;
  findings.add({.code = Code::NoDataPixels,
                .where = std::ranges::find_if(samples, [](const MaskSample& sample) { return sample.mask.has_no_data; })
                             ->mask_origin(),
                .message = fmt::format("the masks declare {} as their no-data value, so its pixels are ignored",
                                       *declared.begin()),
                .fix = "if it is a class, list it in --mask-values",
                .severity = Severity::Note});
  return *declared.begin();
}

}  // namespace candor::segment
