#include "recipes/video/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "diag/phrases.h"
#include "formats/glance.h"
#include "recipes/video/listing/annotations.h"
#include "recipes/video/listing/names.h"

namespace candor::video {
namespace {

constexpr int kFoldersGlanced = 8;

bool is_clip_file(const Path& file) { return form_of_file(file.filename().native()) < Form::Folder; }

// Other kinds of data keep numbered pictures in folders of such names.
bool is_named_for_stills(const Path& folder) {
  static const std::set<std::string> names = {
      "images", "image", "imgs", "img",          "jpegimages",        "masks",       "mask",      "gt", "labels",
      "label",  "seg",   "segs", "segmentation", "segmentationclass", "annotations", "annotation"};
  return names.contains(folded_name(folder));
}

// Pictures whose names differ only in their numbers.
bool is_frame_folder(const Path& folder) {
  if (is_named_for_stills(folder)) return false;
  std::set<std::string> series;
  for (const Path& file : glance_at(folder).files) {
    std::string name = file.filename();
    if (form_of_file(name) != Form::Image) continue;
    if (std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; }) > 0) series.insert(name);
  }
  return series.size() == 1;
}

bool holds_clips(const Path& folder) {
  const Glance glance = glance_at(folder);
  return std::ranges::any_of(glance.files, is_clip_file) ||
         std::ranges::any_of(glance.folders | std::views::take(kFoldersGlanced), is_frame_folder);
}

bool is_subset_folder(const Path& folder) { return subset_named(folder.filename().native()).has_value(); }

// At least two, and most of the subfolders: a project may have a folder of videos among others.
bool holds_class_folders(const Path& folder) {
  std::vector<Path> classes = glance_at(folder).folders;
  if (std::ranges::all_of(classes, is_named_for_stills)) return false;
  std::erase_if(classes, is_subset_folder);
  classes.resize(std::min<size_t>(classes.size(), kFoldersGlanced));
  const int64_t with_clips = std::ranges::count_if(classes, holds_clips);
  return with_clips >= 2 && 2 * with_clips > std::ssize(classes);
}

bool holds_subset_folders(const Path& folder) {
  return std::ranges::any_of(glance_at(folder).folders, [](const Path& part) {
    return subset_named(part.filename().native()) == Subset::Training && holds_class_folders(part);
  });
}

bool lists_clips(const Path& file) {
  const std::string extension = folded_extension(file);
  if (extension == ".json") return ends_of_text(file).find("\"database\"") != std::string::npos;
  if (extension != ".csv" && extension != ".tsv") return false;
  const auto rows = first_rows(file);
  const auto has_cell = [&](const auto& is_it) { return std::ranges::any_of(rows | std::views::join, is_it); };
  const auto has_form = [&](Form form) {
    return has_cell([&](const auto& cell) { return form_of_file(cell) == form; });
  };
  const auto has_heading = [&](std::initializer_list<std::string_view> names) {
    return !rows.empty() && std::ranges::find_first_of(rows.front(), names) != rows.front().end();
  };
  return has_form(Form::Video) || has_heading({"youtube_id"}) ||
         (has_heading({"label", "class", "action"}) && has_heading({"path", "video", "clip", "video_path"}) &&
          !has_form(Form::Image));
}

// What --annotation-path could name there: the folder itself for split lists and for a table of each subset.
std::vector<Path> annotations_in(const Path& path) {
  std::vector<Path> files = glance_at(path).files;
  if (std::ranges::any_of(files, [](const Path& file) { return is_split_list(file.filename().native()); }))
    return {files.front() == path ? (path.has_parent_path() ? path.parent_path() : ".") : path};
  std::erase_if(files, [](const Path& file) { return !lists_clips(file); });
  const auto is_training_table = [](const Path& file) {
    return folded_extension(file) != ".json" && folded_name(file).find("train") != std::string::npos;
  };
  return files.size() > 1 && std::ranges::count_if(files, is_training_table) == 1 ? std::vector{path} : files;
}

// Where the clips of some annotations may be: the folder itself, or else some of its subfolders.
std::vector<Path> clip_roots_in(const Path& folder) {
  if (holds_class_folders(folder) || holds_subset_folders(folder)) return {folder};
  std::vector<Path> roots = glance_at(folder).folders;
  const auto holds_videos = [](const Path& part) { return std::ranges::any_of(glance_at(part).files, is_clip_file); };
  std::erase_if(roots, [](const Path& part) {
    return !holds_clips(part) && !holds_class_folders(part) && !holds_subset_folders(part);
  });
  if (roots.empty()) return holds_clips(folder) ? std::vector{folder} : roots;
  if (std::ranges::all_of(roots, is_subset_folder)) return {folder};
  // Frames that were extracted from the videos beside them.
  std::vector<Path> of_videos = roots;
  std::erase_if(of_videos, [&](const Path& root) {
    return !holds_videos(root) &&
           std::ranges::none_of(glance_at(root).folders | std::views::take(kFoldersGlanced), holds_videos);
  });
  return of_videos.size() == 1 ? of_videos : roots;
}

Path folder_above(const Path& path) {
  const Path above = (path / "..").lexically_normal();
  return above.has_filename() ? above : above.parent_path();
}

Layout layout_of_annotations(const Path& annotations, const Path& named) {
  std::error_code ignored;
  const Path near = std::filesystem::is_directory(named, ignored) ? named : folder_above(named);
  std::vector<Path> roots = clip_roots_in(near);
  const bool names_only_lists = annotations == named || near != named;
  if (roots.empty() && names_only_lists) roots = clip_roots_in(folder_above(near));
  Layout layout{.flags = {"--annotation-path", annotations},
                .reason = fmt::format("'{}' lists clips", annotations.string())};
  if (roots.size() != 1) return layout;  // the list may give their paths, or --video-path may follow
  layout.flags.insert(layout.flags.begin(), {"--video-path", roots.front()});
  layout.reason += fmt::format(", and '{}' holds some", roots.front().string());
  return layout;
}

}  // namespace

std::optional<Layout> recognise_layout(const Path& path) {
  const std::vector<Path> folders = glance_at(path).folders;
  const bool has_subsets = holds_subset_folders(path);
  const bool has_classes = has_subsets || holds_class_folders(path);
  std::vector<Path> annotations = annotations_in(path);
  if (annotations.empty() && !clip_roots_in(path).empty()) {
    for (const Path& folder : folders) std::ranges::copy(annotations_in(folder), std::back_inserter(annotations));
  }
  if (annotations.size() > 1) throw several_choices(path, "clip list", annotations);
  if (!annotations.empty()) return layout_of_annotations(annotations.front(), path);
  if (!has_classes) return std::nullopt;
  return Layout{.flags = {"--video-path", path},
                .reason = has_subsets ? fmt::format("'{}' has a training folder, with clips in a folder for each class",
                                                    path.string())
                                      : fmt::format("'{}' holds clips in {}", path.string(),
                                                    counted(std::ssize(folders), "class folder"))};
}

}  // namespace candor::video
