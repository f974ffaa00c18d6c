#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <regex>
#include <set>

#include "data/clips/layout.h"
#include "data/readers/images/images.h"
#include "data/readers/split_names.h"
#include "diag/phrases.h"
#include "formats/paths.h"
#include "formats/sniff.h"
#include "formats/unicode.h"
#include "media/image_files.h"

namespace candor::classify {
namespace {

using Folders = std::vector<std::string>;

// What the folders above an image say of it.
struct Placed {
  Path relative;
  Folders folders;  // those that are left to tell its class, which is the first
  Split split = Split::Unassigned;
};

// Also takes a name with a split as one of its words, such as "seg_train", "TestSet" or "test1".
std::optional<Split> split_in(const std::string& name) {
  const auto in_one_word = [](unsigned char a, unsigned char b) {
    const auto is_letter = [](unsigned char byte) { return byte > 127 || std::isalpha(byte) != 0; };
    return is_letter(a) && is_letter(b) && (std::islower(a) == 0 || std::isupper(b) == 0);
  };
  for (size_t start = 0, end = 1; end <= name.size(); ++end) {
    if (end < name.size() && in_one_word(name[end - 1], name[end])) continue;
    if (const auto split = split_named(name.substr(start, end - start))) return split;
    start = end;
  }
  return std::nullopt;
}

// Takes the splits from the folders at `depth`, which may lie above the class folders or inside them. "train" may also
// be a class, so they count only if a training folder has two classes or more, or if all of them name splits.
bool take_splits_at(size_t depth, std::vector<Placed>& images) {
  std::vector<Placed> split = images;
  std::set<Folders> trained;
  std::set<std::optional<Split>> kinds;
  bool is_exact = false;
  for (Placed& image : split) {
    const auto kind = depth < image.folders.size() ? split_in(image.folders[depth]) : std::nullopt;
    kinds.insert(kind);
    if (!kind) {
      image.folders.clear();
      continue;
    }
    static const std::regex training_set("train(ing)?[-_ ]?(set|data|images)?", std::regex::icase);
    is_exact = is_exact || std::regex_match(image.folders[depth], training_set);
    image.split = *kind;
    image.folders.erase(image.folders.begin() + static_cast<int64_t>(depth));
    if (kind == Split::Train) trained.insert(image.folders);
  }
  const bool has_others = kinds.contains(Split::Validation) || kinds.contains(Split::Test);
  if (trained.size() >= 2 ? !is_exact && !has_others : !has_others || kinds.contains(std::nullopt)) return false;
  images = std::move(split);
  return true;
}

// Takes a folder "test" beside two classes or more for the test split, and the rest for training.
bool take_lone_test_split(std::vector<Placed>& images) {
  const auto is_test = [](const Placed& image) {
    return !image.folders.empty() && split_named(image.folders.front()) == Split::Test;
  };
  std::set<Folders> others;
  for (const Placed& image : images) {
    if (!image.folders.empty() && !is_test(image)) others.insert(image.folders);
  }
  if (others.size() < 2 || std::ranges::none_of(images, is_test)) return false;
  for (Placed& image : images) {
    image.split = is_test(image) ? Split::Test : Split::Train;
    if (image.split == Split::Test) image.folders.erase(image.folders.begin());
  }
  return true;
}

// Drops the folders that all images of a split lie in, such as one that an archive unpacked into.
void drop_shared_folders(std::vector<Placed>& images, Split split, const std::set<std::string>& classes) {
  while (true) {
    std::set<std::string> firsts;
    bool has_deeper = false;
    for (const Placed& image : images) {
      if (image.split != split || image.folders.empty()) continue;
      firsts.insert(image.folders.front());
      has_deeper = has_deeper || image.folders.size() > 1;
    }
    if (firsts.size() != 1 || classes.contains(folded(*firsts.begin())) || (!has_deeper && split != Split::Test))
      return;
    for (Placed& image : images) {
      if (image.split == split && !image.folders.empty()) image.folders.erase(image.folders.begin());
    }
  }
}

std::vector<Placed> place_images(const std::vector<Path>& relatives) {
  std::vector<Placed> images;
  for (const Path& relative : relatives) {
    const Path parent = relative.parent_path();
    images.push_back({relative, {parent.begin(), parent.end()}});
  }
  drop_shared_folders(images, Split::Unassigned, {});
  if (!take_splits_at(0, images) && !take_splits_at(1, images) && !take_lone_test_split(images)) return images;
  drop_shared_folders(images, Split::Train, {});
  std::set<std::string> classes;
  for (const Placed& image : images) {
    if (image.split == Split::Train && !image.folders.empty()) classes.insert(folded(image.folders.front()));
  }
  for (const Split split : {Split::Validation, Split::Test}) drop_shared_folders(images, split, classes);
  return images;
}

// The path of the image's class folder.
Path class_folder_of(const Placed& image) {
  Path folder = image.relative.parent_path();
  while (folder.filename() != image.folders.front()) folder = folder.parent_path();
  return folder;
}

void note_empty_folders(const Path& parent, Findings& findings) {
  std::set<Path> empty;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(parent, error)) {
    const Path& path = entry.path();
    if (!path.filename().string().starts_with('.') && is_folder(path) && std::filesystem::is_empty(path, error))
      empty.insert(path);
  }
  for (const Path& folder : empty) {
    findings.add_grouped("empty folder", {.code = Code::FileIgnored,
                                          .where = {.file = folder.string()},
                                          .message = fmt::format("'{}' is empty, so it is not used", folder.string()),
                                          .fix = "if it is a class, put its images there"});
  }
}

Listing read_folders(const ImageRequest& request, Findings& findings) {
  const Path& root = request.data.value;
  std::vector<LabelledImage> images;
  std::set<Path> parents;  // of the class folders
  for (const Placed& image : place_images(media::find_images(root, Severity::Warning, findings))) {
    const Origin origin{.file = (root / image.relative).string(), .sample = image.relative.string()};
    if (image.folders.empty()) {
      findings.add_grouped("no class", {.code = Code::SampleUnlisted,
                                        .where = origin,
                                        .message = "images outside the class folders are left out",
                                        .fix = "if they have classes, move each into the folder of its class"});
      continue;
    }
    const Path folder = root / class_folder_of(image);
    if (parents.insert(folder.parent_path()).second) note_empty_folders(folder.parent_path(), findings);
    if (image.folders.size() > 1) {
      findings.add_grouped(
          "nested",
          {.code = Code::DefaultsChosen,
           .where = {.file = origin.file},
           .message = fmt::format("the subfolders of a class folder, such as '{}' in '{}', belong to that class",
                                  image.folders[1], image.folders[0]),
           .fix = "if the subfolders are the classes, move them up, or list the images in a CSV file"});
    }
    images.push_back({{origin.sample, origin, image.split},
                      origin.file,
                      {with_bytes_escaped(normalized(image.folders.front())), {.file = folder.string()}}});
  }
  if (images.empty()) {
    throw Fault({.code = Code::NoSamples,
                 .where = {.file = root.string(), .flag = request.data.origin.flag},
                 .message = fmt::format("'{}' holds no class folders with images", root.string()),
                 .fix = fmt::format(
                     "make a folder for each class, as in '{}', or give --data a CSV file with the columns path,label",
                     (root / "CLASS/image.jpg").string())});
  }
  return listing_of(std::move(images), request, findings);
}

// Adds one image of each of the first few folders at each level. Returns false if it sees another kind of data.
bool sniff_images(const Path& root, const Path& relative, int levels, std::vector<Path>& found) {
  constexpr size_t kFoldersSniffed = 8;
  constexpr size_t kMostFound = 200;
  const FolderSample seen = sniff(root / relative);
  const auto image = std::ranges::find_if(seen.files, is_image_name);
  if (image != seen.files.end()) {
    found.push_back(relative / image->filename());
    const auto is_label_file = [&](const Path& file) {
      const std::string stem = folded(file.stem().string());
      return is_image_name(file) ? stem.ends_with("_mask") : file.stem() == image->stem();
    };
    if (std::ranges::any_of(seen.files, is_label_file)) return false;
  }
  for (size_t i = 0; levels > 0 && i < std::min(seen.folders.size(), kFoldersSniffed) && found.size() < kMostFound;
       ++i) {
    if (!sniff_images(root, relative / seen.folders[i].filename(), levels - 1, found)) return false;
  }
  return true;
}

std::optional<Layout> recognise_folders(const Path& data) {
  constexpr int kLevelsSniffed = 8;
  std::vector<Path> found;
  if (!is_folder(data) || !sniff_images(data, {}, kLevelsSniffed, found)) return std::nullopt;
  std::set<std::string> classes;
  for (const Placed& image : place_images(found)) {
    if (!image.folders.empty()) classes.insert(image.folders.front());
  }
  if (classes.size() < 2 || std::ranges::any_of(classes, is_named_for_stills)) return std::nullopt;
  const std::vector<std::string> names(classes.begin(), classes.end());
  return Layout{
      .flags = {"--data", data},
      .reason = fmt::format("'{}' holds images in class folders, such as {}", data.string(), quoted_list(names, 3)),
      .is_fallback = true};
}

}  // namespace

const ImageReader kClassFolders{recognise_folders, [](const Path& data) { return is_folder(data); }, read_folders};

}  // namespace candor::classify
