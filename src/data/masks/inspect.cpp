#include "data/masks/inspect.h"

#include <fmt/format.h>

#include "data/audit.h"
#include "data/masks/volume_facts.h"
#include "diag/phrases.h"
#include "media/orientation.h"

namespace candor::media {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Geometry, sides, steps, corner, is_placed)
}

namespace candor::segment {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ChannelFacts, mean, deviation, is_masked, least, foreground)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VolumeFacts, geometry, channels, fits_16_bits, sketch, mask_geometry, spots,
                                   fullest_slice)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Facts, height, width, digest, sketch, non_finite, is_lossy, levels, channels, depth,
                                   least, most, pixels, palette, scattered_levels, extreme_share, fraction, orientation,
                                   is_corrected, has_no_data, declares_no_data, no_data, channels_with_alpha, low, high,
                                   typical, is_one_hot, thickness)

namespace {

// Increase this when the same file gives different facts.
constexpr int kFactsVersion = 4;

std::string stamp_of(const MaskSample& sample, const InspectionSettings& settings) {
  std::string stamp =
      fmt::format("{} {}", kFactsVersion, settings.mask_threshold ? fmt::to_string(*settings.mask_threshold) : "-");
  for (const Source* source : {&sample.image_source, sample.mask_source ? &*sample.mask_source : nullptr}) {
    if (source == nullptr) continue;
    if (source->outlines) {
      stamp += fmt::format(" {} {} {}", source->outlines->digest, source->height, source->width);
      continue;
    }
    for (const Path& file : source->files()) {
      const std::string of_file = media::stamp_of_image(file);
      if (of_file.empty()) return "";
      stamp += fmt::format(" {} {} {}", of_file, json_text(source->array), source->row);
    }
  }
  return stamp;
}

// Detects smoothed or JPEG-compressed masks. Real classes rarely have values past 63, and those form solid regions.
bool is_smeared(const Facts& mask) {
  if (!mask.fraction.empty()) return true;
  if (mask.is_lossy && mask.levels > 2) return true;
  return mask.scattered_levels >= 6 && 2 * mask.scattered_levels > mask.levels && mask.pixels.rbegin()->first >= 64;
}

bool is_swapped(const MaskSample& sample) {
  return sample.image.levels <= kManyLevels / 2 &&
         (!sample.mask.fraction.empty() || sample.mask.levels > 2 * sample.image.levels) && is_smeared(sample.mask) &&
         (sample.mask.extreme_share < 0.9 || !sample.mask.is_lossy);
}

Finding non_finite(const Origin& origin, const Source& source, const Facts& facts) {
  return {.code = Code::SampleNonFinite,
          .where = origin,
          .message = fmt::format("{} holds {}", source.place().text(), facts.non_finite),
          .fix = "replace such values with numbers"};
}

Finding swapped(const MaskSample& sample) {
  return {.code = Code::MaskSwapped,
          .where = sample.mask_origin(),
          .message = fmt::format("the image and the mask of '{}' seem to be swapped", sample.name),
          .cause = fmt::format("the image has only {}, and the mask has the many shades of a picture",
                               counted(sample.image.levels, "value")),
          .fix = "exchange them; if all are swapped, exchange --images and --masks",
          .related = {{sample.image_origin(), "is taken as the image"}}};
}

Finding size_mismatch(const MaskSample& sample) {
  const bool is_turned = sample.mask.width == sample.image.height && sample.mask.height == sample.image.width;
  return {.code = Code::MaskSizeMismatch,
          .where = sample.mask_origin(),
          .message = fmt::format("the mask {} is {}x{}, and its image is {}x{}", sample.mask_source->place().text(),
                                 sample.mask.width, sample.mask.height, sample.image.width, sample.image.height),
          .cause = is_turned ? "their width and height are exchanged" : "",
          .fix = sample.mask_source->outlines
                     ? "use the image that was labelled, or scale the points and the stated size to this one"
                 : is_turned ? "store both the same way up"
                             : "save the mask at its image's size",
          .related = {{sample.image_origin(), "is the image"}}};
}

Finding smeared(const MaskSample& sample) {
  const Facts& mask = sample.mask;
  const std::string place = sample.mask_source->place().text();
  Finding finding{
      .code = Code::MaskSmeared,
      .where = sample.mask_origin(),
      .message = fmt::format("the mask {} has {} different values, where it should have one for each class", place,
                             mask.levels),
      .fix = "save the masks again from their source, as PNG and unscaled; for two classes, pass --mask-threshold 128"};
  if (!mask.fraction.empty()) {
    finding.message = fmt::format("the mask {} holds {}, where it should hold whole numbers", place, mask.fraction);
    finding.fix = "store a class number in each pixel; for two classes, pass --mask-threshold 0.5";
  } else if (mask.is_lossy) {
    finding.cause = "it is a JPEG, whose lossy compression smears the values at each edge";
  } else {
    finding.cause =
        "most of them form no regions, as in a photograph, or at edges that were smoothed or once saved as JPEG";
  }
  return finding;
}

Finding many_planes(const MaskSample& sample) {
  return {.code = Code::ChannelMismatch,
          .where = sample.mask_origin(),
          .message = fmt::format("the mask {} has {}", sample.mask_source->place().text(),
                                 counted(sample.mask.channels, "channel")),
          .fix = sample.volume
                     ? "store one channel that holds each voxel's class"
                     : "store one channel that holds each pixel's class, or one-hot planes that do not overlap"};
}

// Returns the facts of the image and the mask, the orientation tag to apply to the mask, and a volume's own facts.
// Labelling tools may or may not apply an image's tag. If the tag swaps width and height, the mask's size shows which
// happened.
Json facts_of_sample(const MaskSample& sample, std::optional<double> threshold) {
  if (sample.image_source.is_volume) {
    Facts image;
    Facts mask;
    const VolumeFacts volume = inspect_volume(sample, threshold, image, mask);
    return Json::array({image, mask, 1, volume});
  }
  const Facts image = facts_of_image(sample.image_source);
  if (!sample.mask_source) return Json::array({image});
  Source source = *sample.mask_source;
  source.take_size(image.height, image.width);
  Facts mask = facts_of_mask(source, threshold);
  if (media::Orientation::of_tag(image.orientation).transpose && mask.orientation == 1 && mask.width != image.width &&
      mask.width == image.height && mask.height == image.width) {
    source.orientation = image.orientation;
    mask = facts_of_mask(source, threshold);
  }
  return Json::array({image, mask, source.orientation});
}

void report_orientation(const MaskSample& sample, Findings& findings) {
  if (!sample.mask_source) return;
  if (const auto doubt = sample.volume ? misplaced_mask(sample) : std::nullopt) findings.add_grouped("placed", *doubt);
  if (sample.mask_source->orientation != 1) {
    findings.add_grouped("turned masks", {.code = Code::DefaultsChosen,
                                          .where = sample.mask_origin(),
                                          .message = "this mask is turned by its image's orientation tag",
                                          .cause = "it has the size of the image as that is stored"});
  }
  if (sample.image.orientation == sample.mask.orientation || sample.mask_source->outlines) return;
  const bool is_of_image = sample.image.orientation != 1;
  const int tag = is_of_image ? sample.image.orientation : sample.mask.orientation;
  if (media::Orientation::of_tag(tag).transpose && sample.image.width != sample.image.height) return;
  findings.add_grouped(
      is_of_image ? "image" : "mask",
      {.code = Code::OrientationUnconfirmed,
       .where = is_of_image ? sample.image_origin() : sample.mask_origin(),
       .message = fmt::format(
           "the {} of '{}' is turned as its orientation tag ({}) says, and its {} is taken to fit it that way up",
           is_of_image ? "image" : "mask", sample.name, tag, is_of_image ? "mask" : "image"),
       .cause = "the two would have the same size either way, so that can't confirm it",
       .fix =
           "look at the pair in the report; if the mask was drawn on the pixels as they are stored, remove the tag"});
}

std::optional<Finding> fault_of(const MaskSample& sample) {
  if (!sample.image.non_finite.empty()) return non_finite(sample.image_origin(), sample.image_source, sample.image);
  if (!sample.mask_source) return std::nullopt;
  if (!sample.mask.non_finite.empty()) return non_finite(sample.mask_origin(), *sample.mask_source, sample.mask);
  if (auto misplaced = sample.volume ? misplaced_mask(sample) : std::nullopt;
      misplaced && severity_of(*misplaced) == Severity::Error)
    return misplaced;
  if (sample.mask.width != sample.image.width || sample.mask.height != sample.image.height)
    return size_mismatch(sample);
  if (sample.mask.channels != 1 && (sample.mask.channels != 3 || sample.volume)) return many_planes(sample);
  if (sample.mask_source->outlines) return std::nullopt;
  if (is_swapped(sample)) return swapped(sample);
  return is_smeared(sample.mask) ? std::optional(smeared(sample)) : std::nullopt;
}

}  // namespace

Samples inspect(Samples listed, const InspectionSettings& settings, Findings& findings) {
  const AuditPlan plan{.scope = settings.scope,
                       .count = std::ssize(listed),
                       .origin = [&](int64_t i) { return listed[i].image_origin(); },
                       .stamp = [&](int64_t i) { return stamp_of(listed[i], settings); },
                       .inspect =
                           [&](int64_t i) {
                             // As text it takes a tenth of the memory.
                             return Json(json_text(facts_of_sample(listed[i], settings.mask_threshold)));
                           }};
  std::vector<std::optional<Json>> results = audit(plan, settings.threads, settings.skip_bad, findings);
  Samples sound;
  for (size_t i = 0; i < listed.size(); ++i) {
    if (!results[i]) continue;
    const Json facts = Json::parse(std::exchange(results[i], {})->get<std::string>());
    MaskSample& sample = listed[i];
    facts.front().get_to(sample.image);
    sample.origin = sample.image_origin();
    sample.digest = sample.image.digest;
    if (sample.mask_source) {
      facts[1].get_to(sample.mask);
      facts[2].get_to(sample.mask_source->orientation);
      sample.mask_source->take_size(sample.image.height, sample.image.width);
    }
    if (sample.image_source.is_volume) {
      sample.volume = std::make_shared<VolumeFacts>(facts[3].get<VolumeFacts>());
      if (sample.mask_source) sample.mask_source->row = sample.image_source.row = sample.volume->fullest_slice;
    }
    if (const std::optional<Finding> fault = fault_of(sample)) {
      findings.add_grouped(fault->fix, skippable(*fault, settings.skip_bad));
    } else {
      report_orientation(sample, findings);
      sound.push_back(std::move(sample));
    }
  }
  return sound;
}

}  // namespace candor::segment
