#include "recipes/detect/samples/coco_images.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "formats/paths.h"
#include "formats/spelling.h"

namespace candor::detect {
namespace {

constexpr size_t kImagesTried = 20;

bool is_image_there(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(as_on_disk(path), ignored);
}

// py-R-FCN's sets of 2014 and the test-dev sets are parts of others, and share their images.
std::string folder_of_set(const Path& file) {
  const std::string stem = file.stem().string();
  std::string set = stem.substr(stem.rfind('_') + 1);
  if (set.starts_with("minival") || set.starts_with("valminusminival")) return "val" + set.substr(set.rfind("val") + 3);
  return set.starts_with("test-dev") ? "test" + set.substr(8) : set;
}

// The longest end of `name` that is a file in `folder`.
std::optional<Path> end_found_in(const Path& folder, const Path& name) {
  const Path relative = name.relative_path();
  for (auto first = relative.begin(); first != relative.end(); ++first) {
    Path end;
    for (auto part = first; part != relative.end(); ++part) end /= *part;
    if (is_image_there(folder / end)) return end;
  }
  return std::nullopt;
}

std::vector<Path> usual_folders(const Path& file) {
  const Path here = file.has_parent_path() ? file.parent_path() : ".";
  const Path above = (here / "..").lexically_normal();
  const std::string set = folder_of_set(file);
  return {above / set,   above / "images" / set, here / set, here / "images" / set, here, here / "images",
          here / "data", above / "images",       above};
}

// The first of `folders` that holds any of the first images, as they are named or by the ends of their names.
std::optional<Path> folder_holding(const std::vector<Path>& folders, const Samples& samples, bool by_ends) {
  for (const Path& folder : folders) {
    for (size_t i = 0; i < std::min(samples.size(), kImagesTried); ++i) {
      if (by_ends ? end_found_in(folder, samples[i].image).has_value() : is_image_there(folder / samples[i].image))
        return folder;
    }
  }
  return std::nullopt;
}

// Two names may end alike, as cam1/0.jpg and cam2/0.jpg do. Then it can't be told which the file is.
void shorten_names(const Path& file, const Path& folder, Samples& samples, const Faults& faults) {
  std::vector<Path> ends;
  std::map<Path, std::vector<Path>> names;
  for (const Sample& sample : samples) {
    std::vector<Path>& alike = names[ends.emplace_back(end_found_in(folder, sample.image).value_or(sample.image))];
    if (alike.size() < 2 && std::ranges::count(alike, sample.image) == 0) alike.push_back(sample.image);
  }
  Samples found;
  for (size_t i = 0; i < samples.size(); ++i) {
    Sample& sample = samples[i];
    const Origin where{.file = file.string(), .sample = sample.name};
    if (const std::vector<Path>& alike = names.at(ends[i]); alike.size() > 1) {
      faults.leave_out("same end", {.code = Code::SampleAmbiguous,
                                    .where = where,
                                    .message = fmt::format("both '{}' and '{}' could be '{}'", alike[0].string(),
                                                           alike[1].string(), (folder / ends[i]).string()),
                                    .fix = "put the images in folders as their names have them, or correct the names"});
      continue;
    }
    if (ends[i] != sample.image) {
      faults.findings.add_grouped(
          "other machine",
          {.code = Code::DefaultsChosen,
           .where = where,
           .message = fmt::format("'{}' is not on this machine, and '{}' is read for it", sample.image.string(),
                                  (folder / ends[i]).lexically_normal().string()),
           .fix = "--images names another folder"});
    }
    sample.image = ends[i];
    sample.name = Path(ends[i]).replace_extension().string();
    found.push_back(std::move(sample));
  }
  samples = std::move(found);
}

}  // namespace

void locate_images(const Path& file, const std::optional<Path>& folder, Samples& samples, const Faults& faults) {
  if (samples.empty()) return;
  if (folder && !is_folder(*folder)) throw_unreadable(*folder, ENOENT);
  const std::vector<Path> folders = folder ? std::vector{*folder} : usual_folders(file);
  std::optional<Path> found = folder_holding(folders, samples, false);
  if (!found) {
    found = folder_holding(folders, samples, true);
    if (found) shorten_names(file, *found, samples, faults);
  }
  if (!found && !folder) {
    throw Fault({.code = Code::FileMissing,
                 .where = {.file = file.string()},
                 .message = fmt::format("the images of '{}', such as '{}', are in no folder near it", file.string(),
                                        samples.front().image.string()),
                 .fix = "name their folder with --images"});
  }
  for (Sample& sample : samples)
    sample.image = as_on_disk(found.value_or(folders.front()) / sample.image).lexically_normal();
}

}  // namespace candor::detect
