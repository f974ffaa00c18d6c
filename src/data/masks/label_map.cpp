#include "data/masks/label_map.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>
#include <sstream>

#include "data/masks/options.h"
#include "diag/phrases.h"

namespace candor::segment {
namespace {

constexpr int32_t kWhite = 255;
// Values this far apart are grey levels that were chosen to be visible, and not class indices.
constexpr int32_t kLeastShadeGap = 8;

// The number of masks that hold each value.
using Census = std::map<int32_t, int64_t>;

Census census_of(const Samples& samples, const LabelMap& label_map) {
  Census census;
  for (const MaskSample& sample : samples) {
    for (const auto& [value, pixels] : sample.mask.pixels) {
      if (value != label_map.ignored) ++census[value];
    }
  }
  return census;
}

std::string list_text(std::span<const int32_t> values, std::string_view separator = ", ") {
  constexpr size_t kMostShown = 12;
  std::vector<std::string> names;
  for (const int32_t value : values.first(std::min(values.size(), kMostShown))) names.push_back(value_name(value));
  if (values.size() > kMostShown) names.emplace_back("...");
  return fmt::format("{}", fmt::join(names, separator));
}

std::vector<int32_t> values_in(const Census& census) {
  std::vector<int32_t> values;
  for (const auto& [value, masks] : census) values.push_back(value);
  return values;
}

std::vector<int32_t> first_numbers(int64_t count) {
  std::vector<int32_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

bool are_shades(const std::vector<int32_t>& values) {
  return values.front() >= 0 && values.back() >= kLeastShadeGap &&
         std::ranges::adjacent_find(
             values, [](int32_t a, int32_t b) { return b < kColour && b - a < kLeastShadeGap; }) == values.end();
}

// Returns the `count` values that the most masks hold, in ascending order.
std::vector<int32_t> commonest(const Census& census, int64_t count) {
  std::vector<int32_t> values = values_in(census);
  std::ranges::stable_sort(values, std::greater(), [&](int32_t value) { return census.at(value); });
  values.resize(std::min(count, std::ssize(values)));
  std::ranges::sort(values);
  return values;
}

// Whether some masks use 0 and 1, and the others 0 and 255.
bool mixes_two_conventions(const Samples& samples, const Census& census) {
  return values_in(census) == std::vector<int32_t>{0, 1, kWhite} &&
         std::ranges::none_of(samples, [](const MaskSample& sample) {
           return sample.mask.pixels.contains(1) && sample.mask.pixels.contains(kWhite);
         });
}

// PASCAL VOC, Cityscapes and similar datasets number the classes from 0, and mark unlabelled pixels as 255.
void ignore_white_beside_numbers(LabelMap& label_map, const Samples& samples, Findings& findings) {
  const auto has_both = [](const MaskSample& sample) {
    const auto first = sample.mask.pixels.upper_bound(0);
    return sample.mask.pixels.contains(kWhite) && first->first < kWhite;
  };
  const Census census = census_of(samples, label_map);
  if (label_map.ignored || census.rbegin()->first != kWhite || census.size() > 200 || are_shades(values_in(census)))
    return;
  if (2 * std::ranges::count_if(samples, has_both) <= std::ssize(samples)) return;
  label_map.ignored = kWhite;
  findings.add({.code = Code::LabelOutOfRange,
                .where = std::ranges::find_if(samples, has_both)->mask_origin(),
                .message = "the value 255 is taken to mean 'not labelled', and its pixels are ignored",
                .cause = "most masks hold it beside small class numbers",
                .fix = "pass --ignore-value 255 if that is right, or else list the classes' values in --mask-values",
                .severity = Severity::Warning});
}

void take_palette(LabelMap& label_map, const Samples& samples) {
  for (const MaskSample& sample : samples) {
    for (const auto& [index, colour] : sample.mask.palette) {
      if (index > kWhite) continue;
      label_map.palette.resize(kWhite + 1);
      label_map.palette[index] = colour;
    }
  }
}

int32_t parse_value_flag(const Config& config, const OptionInfo& option, const std::string& text) {
  if (const auto value = parse_value_name(text)) return *value;
  throw Fault({.code = Code::Usage,
               .where = config.origin(option),
               .message = fmt::format("{} takes whole numbers or colours, not '{}'", config.origin(option).flag, text),
               .fix = "write a value as 255, or as #ff0000"});
}

}  // namespace

LabelMap label_map_of_flags(const Config& config) {
  LabelMap label_map{.threshold = config.get(opt::kMaskThreshold)};
  if (config.has(opt::kIgnoreValue))
    label_map.ignored = parse_value_flag(config, opt::kIgnoreValue, config.value(opt::kIgnoreValue));
  if (!config.has(opt::kMaskValues)) return label_map;
  std::string list = config.value(opt::kMaskValues);
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  for (std::string word; words >> word;) label_map.values.push_back(parse_value_flag(config, opt::kMaskValues, word));
  std::set<int32_t> distinct(label_map.values.begin(), label_map.values.end());
  if (label_map.ignored) distinct.erase(*label_map.ignored);
  if (distinct.size() == label_map.values.size() && distinct.size() >= 2 && distinct.size() <= kMostClasses)
    return label_map;
  throw Fault({.code = Code::Usage,
               .where = config.origin(opt::kMaskValues),
               .message = fmt::format("{} does not name 2 to {} different values", config.as_written(opt::kMaskValues),
                                      kMostClasses),
               .fix = "list one value for each class, the background's first, and leave the ignored one out"});
}

void choose_values(LabelMap& label_map, const Samples& samples, const std::optional<Sourced<int64_t>>& classes,
                   Findings& findings) {
  take_palette(label_map, samples);
  if (!label_map.values.empty()) return;
  Census census = census_of(samples, label_map);
  if (census.size() < 2) census.try_emplace(0, 0);
  if (mixes_two_conventions(samples, census) && (!classes || classes->value == 2)) {
    label_map.values = {0, kWhite};
    label_map.synonyms = {{1, 1}};
    const int32_t rarer = census[1] < census[kWhite] ? 1 : kWhite;
    const auto has_rarer = [&](const MaskSample& sample) { return sample.mask.pixels.contains(rarer); };
    findings.add({.code = Code::LabelConflict,
                  .where = std::ranges::find_if(samples, has_rarer)->mask_origin(),
                  .message = fmt::format("the value 1 is in {} and 255 in {}; both are taken as class 1",
                                         counted(census[1], "mask"), census[kWhite]),
                  .fix = "save them all one way; if 255 means 'not labelled', pass --ignore-value 255"});
    return;
  }
  if (census.size() > 2) ignore_white_beside_numbers(label_map, samples, findings);
  if (label_map.ignored) census.erase(*label_map.ignored);
  if (census.empty()) census[0] = 0;

  const std::vector<int32_t> values = values_in(census);
  const bool fit_as_numbers = classes && values.front() >= 0 && values.back() < classes->value;
  const std::vector<int32_t> shades = commonest(census, classes ? classes->value : kMostClasses);
  if (!fit_as_numbers && label_map.palette.empty() && are_shades(shades)) {
    label_map.values = shades;
  } else if (!fit_as_numbers && values == std::vector<int32_t>{0, kWhite}) {  // a grey palette
    label_map.values = values;
  } else if (classes) {
    label_map.values = first_numbers(classes->value);
  } else {
    // A lone 255 among small numbers is an error, and not the last of 256 classes.
    const auto end = census.size() > 200 ? census.lower_bound(kMostClasses) : census.lower_bound(kWhite);
    label_map.values = first_numbers(std::max(end == census.begin() ? 0 : std::prev(end)->first + 1, 2));
  }
  if (label_map.values == first_numbers(std::ssize(label_map.values)) ||
      label_map.values == std::vector<int32_t>{0, kWhite})
    return;
  findings.add({.code = Code::DefaultsChosen,
                .message = fmt::format("the masks' values {} are taken as the classes, and the first as the background",
                                       list_text(label_map.values)),
                .fix = "--mask-values chooses otherwise"});
}

bool covers(const LabelMap& label_map, const Samples& samples) {
  return std::ranges::all_of(census_of(samples, label_map),
                             [&](const auto& entry) { return label_map.class_of(entry.first).has_value(); });
}

void drop_unknown_values(Samples& samples, const LabelMap& label_map, const Origin& outputs, bool skip_bad,
                         Findings& findings) {
  const std::vector<int32_t> all = values_in(census_of(samples, label_map));
  const bool is_renumbering = all.size() == label_map.values.size();
  std::erase_if(samples, [&](const MaskSample& sample) {
    std::vector<int32_t> unknown;
    for (const auto& [value, pixels] : sample.mask.pixels) {
      if (!label_map.class_of(value)) unknown.push_back(value);
    }
    if (unknown.empty()) return false;
    Finding finding{
        .code = Code::LabelOutOfRange,
        .where = sample.mask_origin(),
        .message =
            fmt::format("the mask {} holds {} in {}, and the {} have the values {}", sample.mask_source->place().text(),
                        value_name(unknown[0]), counted(sample.mask.pixels.at(unknown[0]), "pixel"),
                        counted(std::ssize(label_map.values), "class"), list_text(label_map.values)),
        .cause = fmt::format("all the masks together hold {}", list_text(all)),
        .fix = is_renumbering
                   ? fmt::format("pass --mask-values {} if those are the classes", list_text(all, ","))
                   : fmt::format("mend the mask, name all the classes in --mask-values, or pass --ignore-value {}",
                                 value_name(unknown[0]))};
    if (!outputs.flag.empty() || !outputs.file.empty()) finding.related.push_back({outputs, "sets the classes"});
    findings.add_grouped("values", skippable(finding, skip_bad));
    return true;
  });
}

}  // namespace candor::segment
