// Pascal VOC: an XML file for each image, and lists of the sets in ImageSets/Main.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "data/readers/boxes/folders.h"
#include "data/readers/boxes/reader.h"
#include "data/readers/boxes/voc_annotation.h"
#include "formats/sniff.h"
#include "formats/text_file.h"
#include "formats/unicode.h"

namespace candor::detect {
namespace {

bool is_annotation_name(const Path& file) { return folded_extension(file) == ".xml"; }

// Finds the files of one kind in a folder by their stem. The constructor throws Fault if the folder can't be listed.
class FileIndex {
 public:
  FileIndex(Path folder, const char* noun, bool (*is_wanted)(const Path&))
      : folder_(std::move(folder)), noun_(noun), is_wanted_(is_wanted) {
    files_in(folder_);
  }

  std::vector<Sourced<std::string>> stems() {
    std::vector<Sourced<std::string>> found;
    for (const auto& [stem, files] : files_in(folder_))
      found.push_back({files.front().stem().string(), {.file = files.front().string()}});
    return found;
  }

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
  const bool is_yolo = labels && std::ranges::any_of(sniff(*labels).files, is_text);
  return Fault(
      {.code = Code::FileMissing,
       .where = {.file = sought.string()},
       .message = fmt::format("'{}' has no folder Annotations, and no XML files of its own", root.string()),
       .cause = is_yolo ? fmt::format("'{}' holds text files, which may be YOLO's labels", labels->string()) : "",
       .fix = is_yolo ? "pass --data in place of --voc"
                      : "name the folder that has them, or pass --coco for COCO's JSON"});
}

struct VocFolders {
  Path annotations;
  Path images;
};

// Labelling tools also write "images" for JPEGImages, or each XML file beside its image. The folders need not exist.
VocFolders voc_folders(const Path& root) {
  std::optional<Path> images = find_in(root, "JPEGImages");
  if (!images) images = find_in(root, "images");
  const std::optional<Path> annotations = find_in(root, "Annotations");
  if (!annotations && std::ranges::any_of(sniff(root).files, is_annotation_name)) return {root, images.value_or(root)};
  return {annotations.value_or(root / "Annotations"), images.value_or(root / "JPEGImages")};
}

void read_voc(const BoxSource& source, const BoxSet& set, Listing& listing, const Faults& faults) {
  const Path& root = set.root;
  const VocFolders folders = voc_folders(root);
  if (is_folder(root) && !is_folder(folders.annotations)) throw no_annotations(root, folders.annotations);
  FileIndex annotations(folders.annotations, "XML file", is_annotation_name);
  FileIndex images(folders.images, "image", is_image_name);
  if (set.file.empty()) note_unannotated(images, annotations, faults.findings);
  for (const Sourced<std::string>& id : set.file.empty() ? annotations.stems() : TextFile::read(set.file).lines()) {
    source.throw_if_stopped();
    BoxSample sample;
    sample.name = id.value;
    sample.position = listing.listed++;
    try {
      sample.annotation = annotations.file_of(id).string();
      sample.image = images.file_of(id);
      if (is_image_name(id.value) && sample.image.stem() != id.value) sample.name = sample.image.stem().string();
      read_voc_annotation(sample, faults);
      listing.add(std::move(sample));
    } catch (const Fault& fault) {
      Finding finding = fault.finding();
      finding.where = (finding.where.file.empty() ? id.origin : finding.where).with_sample(sample.name);
      faults.leave_out(finding.code == Code::SampleMissing ? finding.fix : finding.message, finding);
    }
  }
}

bool is_voc_folder(const Path& folder) {
  const std::vector<Path> parts = sniff(folder).folders;
  return std::ranges::count(parts, "annotations", folded_name) > 0 &&
         std::ranges::count(parts, "jpegimages", folded_name) > 0;
}

BoxSource layout_of_voc(const Path& folder) {
  return {.path = folder,
          .reason = fmt::format("'{}' has Pascal VOC's folders, Annotations and JPEGImages", folder.string())};
}

bool has_images_with_xml(const Path& folder) {
  if (!is_folder(folder)) return false;
  const VocFolders folders = voc_folders(folder);
  std::set<Path> annotated;
  for (const Path& file : sniff(folders.annotations).files) {
    if (is_annotation_name(file)) annotated.insert(file.stem());
  }
  return !annotated.empty() && std::ranges::any_of(sniff(folders.images).files, [&](const Path& file) {
    return is_image_name(file) && annotated.contains(file.stem());
  });
}

// With several years, training uses the trainval set of each and validation VOC2007's test set, as in published
// results.
std::optional<BoxSource> layout_of_devkit(const Path& folder) {
  std::vector<Path> years = sniff(folder).folders;
  std::erase_if(years, [](const Path& year) {
    const std::string name = folded_name(year);
    return name.size() != std::string_view("voc2007").size() || !name.starts_with("voc20") || !is_voc_folder(year);
  });
  if (years.empty()) return std::nullopt;
  if (years.size() == 1) return layout_of_voc(years.front());
  std::vector<std::string> sets;
  for (const Path& year : years) {
    if (!find_in(year, "ImageSets/Main/trainval.txt")) throw several_choices(folder, "VOC folder", years);
    sets.push_back(fmt::format("voc_{}_trainval", folded_name(year).substr(3)));
  }
  return BoxSource{.path = folder,
                   .reason = fmt::format("'{}' holds {} years of Pascal VOC", folder.string(), years.size()),
                   .train_set = fmt::format("{}", fmt::join(sets, "+")),
                   .val_set = find_in(folder, "VOC2007/ImageSets/Main/test.txt") ? "voc_2007_test" : ""};
}

BoxSets voc_set(const Path& root, const std::string& name) {
  const auto list = find_in(root, Path("ImageSets/Main") / (folded_extension(name) == ".txt" ? name : name + ".txt"));
  if (!list) return {};
  return {BoxSet{root, *list}};
}

BoxSets voc_set_of_year(const Path& base, const DatedName& name) {
  const std::string own = "VOC" + name.year;
  for (const Path& root : {base / own, base / ("VOCdevkit" + name.year) / own, base / "VOCdevkit" / own,
                           (base / ".." / own).lexically_normal()}) {
    if (BoxSets found = voc_set(root, name.set); !found.empty()) return found;
  }
  if (name.year == "0712") {
    const BoxSets first = voc_set_of_year(base, {"2007", name.set});
    const BoxSets second = voc_set_of_year(base, {"2012", name.set});
    if (!first.empty() && !second.empty() && first[0].file != second[0].file) return {first[0], second[0]};
  }
  // A folder of another year must not stand in.
  const bool has_year = (base / "").parent_path().filename().string().starts_with("VOC20");
  return has_year ? BoxSets{} : voc_set(base, name.set);
}

BoxSets find_voc_set(const Path& root, const std::string& name) {
  const BoxSets found = voc_set(root, name);
  const auto dated = dated_name(name, "voc_");
  return found.empty() && dated ? voc_set_of_year(root, *dated) : found;
}

std::optional<BoxSource> recognise_voc(const Path& path) {
  return is_voc_folder(path) ? layout_of_voc(path) : layout_of_devkit(path);
}

std::optional<BoxSource> recognise_loose_voc(const Path& path) {
  if (!has_images_with_xml(path)) return std::nullopt;
  return BoxSource{path, fmt::format("'{}' holds images, and XML files of the same names", path.string())};
}

}  // namespace

const BoxReader kVocReader{"--voc", "ImageSets/Main", recognise_voc, find_voc_set, read_voc};
const BoxReader kLooseVocReader{"--voc", "ImageSets/Main", recognise_loose_voc, find_voc_set, read_voc};

}  // namespace candor::detect
