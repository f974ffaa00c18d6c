#include "data/clips/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <ranges>
#include <set>

#include "data/readers/clips/annotations.h"
#include "data/readers/clips/disk.h"
#include "diag/phrases.h"
#include "formats/paths.h"
#include "formats/sniff.h"
#include "media/decoded_image.h"
#include "media/resample.h"

namespace candor::classify {
namespace {

constexpr int kFoldersSniffed = 8;

bool is_clip_file(const Path& file) { return form_of_file(file.filename().native()) < Form::Folder; }

// Neighbouring frames have one size and look alike. A file that can't be decoded is left for the check to report.
bool look_like_frames(std::span<const Path> files) {
  constexpr int kSide = 8;
  constexpr size_t kPairsCompared = 4;
  constexpr double kLargestMeanDifference = 12;  // of 255
  const auto sketch_of = [](const media::ImageView& image) {
    std::array<uint8_t, size_t{3} * kSide * kSide> sketch{};
    media::resample(image, {}, kSide, kSide, false, sketch.data());
    return sketch;
  };
  const size_t pairs = std::min(kPairsCompared, files.size() - 1);
  size_t unlike = 0;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const size_t place = pair * (files.size() - 1) / pairs;
    try {
      const std::array images = {media::read_image_file(files[place], 3), media::read_image_file(files[place + 1], 3)};
      const media::ImageView first = images[0].image.view();
      const media::ImageView second = images[1].image.view();
      const auto a = sketch_of(first);
      const auto b = sketch_of(second);
      const double sum = std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                                               [](int x, int y) { return std::abs(x - y); });
      if (first.width != second.width || first.height != second.height || sum > kLargestMeanDifference * a.size())
        ++unlike;
    } catch (const Fault&) {
      continue;
    }
  }
  return 2 * unlike <= pairs;
}

bool holds_clips(const Path& folder) {
  const FolderSample seen = sniff(folder);
  return std::ranges::any_of(seen.files, is_clip_file) ||
         std::ranges::any_of(seen.folders | std::views::take(kFoldersSniffed), is_frame_folder);
}

bool is_split_folder(const Path& folder) { return split_named(folder.filename().native()).has_value(); }

// At least two subfolders, and most of them, must hold clips: a project may have one folder of videos among others.
bool holds_class_folders(const Path& folder) {
  std::vector<Path> classes = sniff(folder).folders;
  if (std::ranges::all_of(classes, is_named_for_stills)) return false;
  std::erase_if(classes, is_split_folder);
  classes.resize(std::min<size_t>(classes.size(), kFoldersSniffed));
  const int64_t with_clips = std::ranges::count_if(classes, holds_clips);
  return with_clips >= 2 && 2 * with_clips > std::ssize(classes);
}

bool holds_split_folders(const Path& folder) {
  return std::ranges::any_of(sniff(folder).folders, [](const Path& part) {
    return split_named(part.filename().native()) == Split::Train && holds_class_folders(part);
  });
}

bool lists_clips(const Path& file) {
  if (folded_extension(file) == ".json") return ends_of_text(file).find("\"database\"") != std::string::npos;
  if (!is_table(file)) return false;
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

// Returns the candidates for --annotation-path. For split lists, or one table for each split, that is the folder
// itself.
std::vector<Path> annotations_in(const Path& path) {
  std::vector<Path> files = sniff(path).files;
  if (std::ranges::any_of(files, [](const Path& file) { return is_split_list(file.filename().native()); }))
    return {files.front() == path ? (path.has_parent_path() ? path.parent_path() : ".") : path};
  std::erase_if(files, [](const Path& file) { return !lists_clips(file); });
  const auto is_training_table = [](const Path& file) {
    return folded_extension(file) != ".json" && folded_name(file).find("train") != std::string::npos;
  };
  return files.size() > 1 && std::ranges::count_if(files, is_training_table) == 1 ? std::vector{path} : files;
}

// Returns the candidates for --video-path: the folder itself, or else some of its subfolders.
std::vector<Path> clip_roots_in(const Path& folder) {
  if (holds_class_folders(folder) || holds_split_folders(folder)) return {folder};
  std::vector<Path> roots = sniff(folder).folders;
  const auto holds_videos = [](const Path& part) { return std::ranges::any_of(sniff(part).files, is_clip_file); };
  std::erase_if(roots, [](const Path& part) {
    return !holds_clips(part) && !holds_class_folders(part) && !holds_split_folders(part);
  });
  if (roots.empty()) return holds_clips(folder) ? std::vector{folder} : roots;
  if (std::ranges::all_of(roots, is_split_folder)) return {folder};
  // If one root holds videos, prefer it: the others hold frames that were extracted from them.
  std::vector<Path> of_videos = roots;
  std::erase_if(of_videos, [&](const Path& root) {
    return !holds_videos(root) &&
           std::ranges::none_of(sniff(root).folders | std::views::take(kFoldersSniffed), holds_videos);
  });
  return of_videos.size() == 1 ? of_videos : roots;
}

Layout layout_of_annotations(const Path& annotations, const Path& named) {
  const Path near = is_folder(named) ? named : folder_above(named);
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

bool is_named_for_stills(const Path& folder) {
  static const std::set<std::string> names = {
      "images", "image", "imgs", "img",          "jpegimages",        "masks",       "mask",      "gt", "labels",
      "label",  "seg",   "segs", "segmentation", "segmentationclass", "annotations", "annotation"};
  return names.contains(folded_name(folder));
}

bool is_frame_folder(const Path& folder) {
  if (is_named_for_stills(folder)) return false;
  std::set<std::string> series;
  std::vector<Path> files;
  for (const Path& file : sniff(folder).files) {
    std::string name = file.filename();
    if (form_of_file(name) != Form::Image) continue;
    if (file.stem() == "image_00001") return true;  // as 3D-ResNets-PyTorch extracts them
    if (std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; }) == 0) continue;
    series.insert(name);
    files.push_back(file);
  }
  std::ranges::stable_sort(files, {}, [](const Path& file) { return file.native().size(); });  // 9 comes before 10
  return series.size() == 1 && look_like_frames(files);
}

std::optional<Layout> recognise_clips(const Path& path) {
  const std::vector<Path> folders = sniff(path).folders;
  const bool has_splits = holds_split_folders(path);
  const bool has_classes = has_splits || holds_class_folders(path);
  std::vector<Path> annotations = annotations_in(path);
  if (annotations.empty() && !clip_roots_in(path).empty()) {
    for (const Path& folder : folders) std::ranges::copy(annotations_in(folder), std::back_inserter(annotations));
  }
  if (annotations.size() > 1) throw several_choices(path, "clip list", annotations);
  if (!annotations.empty()) return layout_of_annotations(annotations.front(), path);
  if (!has_classes) return std::nullopt;
  return Layout{.flags = {"--video-path", path},
                .reason = has_splits ? fmt::format("'{}' has a training folder, with clips in a folder for each class",
                                                   path.string())
                                     : fmt::format("'{}' holds clips in {}", path.string(),
                                                   counted(std::ssize(folders), "class folder"))};
}

}  // namespace candor::classify
