#include "data/readers/images/images.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "data/readers/clips/class_table.h"
#include "media/image_files.h"

namespace candor::classify {
namespace {

// To add a format, write its reader and add it here.
constexpr std::array kReaders = {&kImageTable, &kClassFolders};

}  // namespace

std::optional<Layout> recognise_images(const Path& data) {
  for (const ImageReader* reader : kReaders) {
    if (auto layout = reader->recognise(data)) return layout;
  }
  return std::nullopt;
}

Listing list_images(const ImageRequest& request, Findings& findings) {
  for (const ImageReader* reader : kReaders) {
    if (reader->takes(request.data.value)) return reader->read(request, findings);
  }
  if (!std::filesystem::exists(request.data.value)) throw_unreadable(request.data.value, ENOENT);
  throw Fault(
      {.code = Code::LayoutUnknown,
       .where = {.file = request.data.value.string(), .flag = request.data.origin.flag},
       .message = fmt::format("'{}' is neither a folder of images nor a table of them", request.data.value.string()),
       .fix = "name a folder with a subfolder for each class, or a CSV file with the columns path,label"});
}

std::vector<ListedClip> images_at(const Path& input, Findings& findings) {
  std::vector<ListedClip> images;
  for (const Path& relative : is_folder(input) ? media::require_images(input, findings) : std::vector<Path>{{}}) {
    const std::string file = relative.empty() ? input : input / relative;
    images.push_back({{.name = file, .origin = {.file = file, .sample = file}, .split = Split::Test},
                      file,
                      {file, media::Storage::Still}});
  }
  return images;
}

Listing listing_of(std::vector<LabelledImage> images, const ImageRequest& request, Findings& findings) {
  const auto is_in = [&](Split split) {
    return std::ranges::any_of(images, [&](const LabelledImage& image) { return image.sample.split == split; });
  };
  const bool has_validation = is_in(Split::Validation);
  const bool has_training = is_in(Split::Train) || is_in(Split::Unassigned);
  if (!has_training && has_validation && is_in(Split::Test)) {
    findings.add({.code = Code::DefaultsChosen,
                  .where = {.file = request.data.value.string()},
                  .message = "the data has no training split, so its validation and test images are taken as one set"});
  }
  std::map<std::string, Origin, decltype(&media::in_natural_order)> names(media::in_natural_order);
  for (LabelledImage& image : images) {
    Split& split = image.sample.split;
    if (!has_training || (split == Split::Train && !has_validation)) split = Split::Unassigned;
    if (!image.label.value.empty() && (split == Split::Train || split == Split::Unassigned))
      names.try_emplace(image.label.value, image.label.origin);
  }
  Listing listing;
  for (const auto& [name, origin] : names) listing.classes.push_back({name, origin});
  listing.listed_per_class.resize(names.size());
  ClassTable table(listing.classes, {{.file = request.data.value.string()}, "the training data"},
                   ClassTable::Spelling::Loose);
  for (auto& [sample, file, label] : images) {
    if (sample.split == Split::Test) listing.has_labelled_tests |= !label.value.empty();
    if (label.value.empty() || (sample.split == Split::Test && !request.with_test)) continue;
    const int64_t index = table.resolve(label, sample.name, request.skip_bad, findings);
    if (index == kNoLabel) continue;
    ++listing.listed_per_class[index];
    sample.origin.sample = sample.name;
    listing.clips.push_back({std::move(sample), file.stem(), {std::move(file), media::Storage::Still}, index});
  }
  return listing;
}

}  // namespace candor::classify
