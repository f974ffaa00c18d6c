#include "recipes/detect/samples/voc.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/audit.h"
#include "engine/stop_signal.h"
#include "formats/glance.h"
#include "formats/text_file.h"
#include "formats/unicode.h"
#include "recipes/detect/samples/folders.h"

namespace candor::detect {
namespace {

bool is_annotation_name(const Path& file) { return folded_extension(file) == ".xml"; }

// The files of one kind in a folder, by their stem.
class FileIndex {
 public:
  FileIndex(Path folder, const char* noun, bool (*is_wanted)(const Path&))
      : folder_(std::move(folder)), noun_(noun), is_wanted_(is_wanted) {}

  std::vector<Sourced<std::string>> stems() {
    std::vector<Sourced<std::string>> found;
    for (const auto& [stem, files] : files_in(folder_))
      found.push_back({files.front().stem().string(), {.file = files.front().string()}});
    return found;
  }

  void require_folder() { files_in(folder_); }
  bool has(const std::string& stem) { return files_in(folder_).contains(normalized(stem)); }

  // Throws Fault: sample-missing or sample-ambiguous.
  Path file_of(const Sourced<std::string>& id) {
    std::string spelt = id.value;
    std::ranges::replace(spelt, '\\', '/');
    const Path entry = spelt;
    // Some lists give the image's whole path, and some data sets have subfolders.
    const bool is_nested = entry.is_relative() && entry.has_parent_path() && is_folder(folder_ / entry.parent_path());
    const auto& files = files_in(is_nested ? folder_ / entry.parent_path() : folder_);
    auto found = files.find(normalized(entry.filename().string()));
    if (found == files.end() && (is_image_name(entry) || is_annotation_name(entry)))
      found = files.find(normalized(entry.stem().string()));
    if (found == files.end()) {
      throw Fault({.code = Code::SampleMissing,
                   .where = id.origin,
                   .message = fmt::format("'{}' has no {} in '{}'", id.value, noun_, folder_.string()),
                   .fix = fmt::format("add the {}, or take the image out of the set", noun_)});
    }
    if (found->second.size() == 1) return found->second.front();
    throw Fault({.code = Code::SampleAmbiguous,
                 .where = id.origin,
                 .message = fmt::format("both '{}' and '{}' could be the {} of '{}'", found->second[0].string(),
                                        found->second[1].string(), noun_, id.value),
                 .fix = "move one of them away"});
  }

 private:
  using ByStem = std::map<std::string, std::vector<Path>>;

  const ByStem& files_in(const Path& folder) {
    const auto [known, is_new] = folders_.try_emplace(folder);
    if (!is_new) return known->second;
    for (const Path& file : entries_in(folder)) {
      if (is_wanted_(file)) known->second[normalized(file.stem().string())].push_back(file);
    }
    return known->second;
  }

  Path folder_;
  const char* noun_;
  bool (*is_wanted_)(const Path&);
  std::map<Path, ByStem> folders_;
};

// Labelling tools write no file for an image in which nothing was drawn.
void note_unannotated(FileIndex& images, FileIndex& annotations, Findings& findings) {
  for (const Sourced<std::string>& image : images.stems()) {
    if (annotations.has(image.value)) continue;
    findings.add_grouped("no XML file",
                         {.code = Code::SampleUnlisted,
                          .where = image.origin.with_sample(image.value),
                          .message = "an image with no XML file is not used",
                          .fix = "draw its boxes, or make it a negative with an XML file of no objects"});
  }
}

Fault no_annotations(const Path& root, const Path& sought) {
  const auto is_text = [](const Path& file) { return folded_extension(file) == ".txt"; };
  const std::optional<Path> labels = find_in(root, "labels");
  const bool is_yolo = labels && std::ranges::any_of(glance_at(*labels).files, is_text);
  return Fault(
      {.code = Code::FileMissing,
       .where = {.file = sought.string()},
       .message = fmt::format("'{}' has no folder Annotations, and no XML files of its own", root.string()),
       .cause = is_yolo ? fmt::format("'{}' holds text files, and YOLO's format is not read", labels->string()) : "",
       .fix = is_yolo ? "save the boxes as Pascal VOC's XML, or as COCO's JSON for --coco"
                      : "name the folder that has them, or pass --coco for COCO's JSON"});
}

}  // namespace

VocFolders voc_folders(const Path& root) {
  std::optional<Path> images = find_in(root, "JPEGImages");
  if (!images) images = find_in(root, "images");
  const std::optional<Path> annotations = find_in(root, "Annotations");
  if (!annotations && std::ranges::any_of(glance_at(root).files, is_annotation_name))
    return {root, images.value_or(root)};
  return {annotations.value_or(root / "Annotations"), images.value_or(root / "JPEGImages")};
}

void list_voc(const Path& root, const std::optional<Path>& list, Listing& listing, const Faults& faults) {
  const VocFolders folders = voc_folders(root);
  if (is_folder(root) && !is_folder(folders.annotations)) throw no_annotations(root, folders.annotations);
  FileIndex annotations(folders.annotations, "XML file", is_annotation_name);
  FileIndex images(folders.images, "image", is_image_name);
  annotations.require_folder();
  images.require_folder();
  if (!list) note_unannotated(images, annotations, faults.findings);
  for (const Sourced<std::string>& id : list ? TextFile::read(*list).lines() : annotations.stems()) {
    throw_if_stopped();
    Sample sample{.name = id.value, .position = listing.listed++};
    try {
      sample.annotation = annotations.file_of(id).string();
      sample.image = images.file_of(id);
      if (is_image_name(id.value) && sample.image.stem() != id.value) sample.name = sample.image.stem().string();
      read_voc_annotation(sample, faults);
      listing.samples.push_back(std::move(sample));
    } catch (const Fault& fault) {
      const Finding finding = naming_sample(fault.finding(), id.origin.with_sample(sample.name));
      faults.leave_out(finding.code == Code::SampleMissing ? finding.fix : finding.message, finding);
    }
  }
}

}  // namespace candor::detect
