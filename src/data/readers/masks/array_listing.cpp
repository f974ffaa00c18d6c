#include <fmt/format.h>

#include <algorithm>

#include "data/readers/masks/listing.h"
#include "diag/phrases.h"
#include "media/image_files.h"

namespace candor::segment {
namespace {

// Returns what follows `kind` in `name`: "" for "images", and "_7" for "images_7".
std::optional<std::string> suffix_after(std::string_view kind, const std::string& name) {
  if (!name.starts_with(kind) || (name.size() > kind.size() && name[kind.size()] != '_')) return std::nullopt;
  return name.substr(kind.size());
}

Finding unpaired(const Path& file, const std::string& array, std::string message) {
  return {.code = Code::SampleUnpaired,
          .where = {.file = file.string(), .sample = array},
          .message = std::move(message),
          .fix = "write the file again, with one mask for each image"};
}

Samples rows_of(const Source& images, const std::string& suffix, bool with_masks, std::span<const std::string> names) {
  const int64_t rows = images.arrays->rows(images.array);
  Source masks = images;
  masks.array = "masks" + suffix;
  if (with_masks && std::ranges::find(names, masks.array) == names.end()) {
    throw Fault(unpaired(images.file, images.array,
                         fmt::format("'{}' has '{}', but no '{}'", images.file.string(), images.array, masks.array)));
  }
  if (const int64_t mask_rows = with_masks ? masks.arrays->rows(masks.array) : rows; mask_rows != rows) {
    throw Fault(unpaired(images.file, images.array,
                         fmt::format("'{}' has {}, and '{}' has {}", images.array, counted(rows, "image"), masks.array,
                                     counted(mask_rows, "mask"))));
  }
  const std::string patient = suffix.empty() ? "" : suffix.substr(1);
  Samples samples;
  for (int64_t row = 0; row < rows; ++row) {
    MaskSample& sample = samples.emplace_back();
    sample.name = fmt::format("{}{}{}", patient, patient.empty() ? "" : "_", row + 1);
    sample.group = patient;
    sample.image_source = images;
    sample.image_source.row = masks.row = row;
    if (with_masks) sample.mask_source = masks;
  }
  return samples;
}

}  // namespace

Samples list_arrays(const Path& file, bool with_masks, bool skip_bad, Findings& findings) {
  const auto arrays = media::open_arrays(file);
  std::vector<std::string> names = arrays->names();
  std::ranges::sort(names, media::in_natural_order);
  if (std::ranges::none_of(names, [](const std::string& name) { return suffix_after("images", name).has_value(); })) {
    throw Fault(
        {.code = Code::NoSamples,
         .where = {.file = file.string()},
         .message = fmt::format("'{}' has no data set 'images' or 'images_PATIENT'", file.string()),
         .cause = names.empty() ? "it holds nothing" : "it holds " + quoted_list(names),
         .fix = "store the images as 'images_1', 'images_2' and so on, and their masks as 'masks_1' and so on"});
  }
  Samples samples;
  for (const std::string& name : names) {
    if (const auto lone = suffix_after("masks", name);
        lone && with_masks && std::ranges::find(names, "images" + *lone) == names.end()) {
      Finding finding =
          unpaired(file, name, fmt::format("'{}' has '{}', but no 'images{}'", file.string(), name, *lone));
      finding.severity = Severity::Warning;
      findings.add_grouped("masks", finding);
    }
    const auto suffix = suffix_after("images", name);
    if (!suffix) continue;
    try {
      std::ranges::move(rows_of({file, arrays, name}, *suffix, with_masks, names), std::back_inserter(samples));
    } catch (const Fault& fault) {
      Finding finding = fault.finding();
      finding.where.sample = name;
      findings.add_grouped(finding.cause, skippable(finding, skip_bad));
    }
  }
  return samples;
}

}  // namespace candor::segment
