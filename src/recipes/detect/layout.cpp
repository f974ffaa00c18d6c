#include "recipes/detect/layout.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "engine/carry_on.h"
#include "formats/glance.h"
#include "recipes/detect/options.h"
#include "recipes/detect/samples/folders.h"
#include "recipes/detect/samples/sets.h"
#include "recipes/detect/samples/voc.h"

namespace candor::detect {
namespace {

bool is_voc_folder(const Path& folder) {
  const std::vector<Path> parts = glance_at(folder).folders;
  return std::ranges::count(parts, "annotations", folded_name) > 0 &&
         std::ranges::count(parts, "jpegimages", folded_name) > 0;
}

Layout layout_of_voc(const Path& folder) {
  return {.flags = {"--voc", folder},
          .reason = fmt::format("'{}' has Pascal VOC's folders, Annotations and JPEGImages", folder.string())};
}

bool has_images_with_xml(const Path& folder) {
  if (!is_folder(folder)) return false;
  const VocFolders folders = voc_folders(folder);
  std::set<Path> annotated;
  for (const Path& file : glance_at(folders.annotations).files) {
    if (folded_extension(file) == ".xml") annotated.insert(file.stem());
  }
  return !annotated.empty() && std::ranges::any_of(glance_at(folders.images).files, [&](const Path& file) {
    return is_image_name(file) && annotated.contains(file.stem());
  });
}

// Several years are used as published results use them.
std::optional<Layout> layout_of_devkit(const Path& folder) {
  std::vector<Path> years = glance_at(folder).folders;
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
  Layout layout{.flags = {"--voc", folder, "--train-set", fmt::format("{}", fmt::join(sets, "+"))},
                .reason = fmt::format("'{}' holds {} years of Pascal VOC", folder.string(), years.size())};
  if (find_in(folder, "VOC2007/ImageSets/Main/test.txt"))
    layout.flags.insert(layout.flags.end(), {"--val-set", "voc_2007_test"});
  return layout;
}

bool is_coco_file(const Path& file) {
  if (folded_extension(file) != ".json") return false;
  const std::string text = ends_of_text(file);
  const auto has = [&](std::string_view key) { return text.find(fmt::format("\"{}\"", key)) != std::string::npos; };
  return has("categories") && (has("images") || has("annotations")) && !has("keypoints") && !has("database");
}

std::vector<Path> coco_files_at(const Path& path) {
  Glance glance = glance_at(path);
  for (const Path& folder : glance.folders) {
    if (folded_name(folder) == "annotations") {
      std::ranges::copy(glance_at(folder).files, std::back_inserter(glance.files));
    } else {
      std::ranges::copy(glance_at(folder / "_annotations.coco.json").files, std::back_inserter(glance.files));
    }
  }
  std::erase_if(glance.files, [](const Path& file) { return !is_coco_file(file); });
  return glance.files;
}

bool has_usual_coco_sets(const Path& folder) {
  Config config(options());
  config.choose("coco", folder.string());
  Findings unseen;
  return carry_on(unseen,
                  [&] {
                    choose_sets(config, unseen);
                    return config.has("train-set");
                  })
      .value_or(false);
}

std::optional<Layout> layout_of_coco(const Path& path) {
  const std::vector<Path> files = coco_files_at(path);
  if (files.empty()) return std::nullopt;
  Layout layout{.flags = {"--coco", files.front()},
                .reason = fmt::format("'{}' has COCO's annotations", files.front().string())};
  if (files.size() == 1) return layout;
  if (has_usual_coco_sets(path))
    return Layout{.flags = {"--coco", path}, .reason = fmt::format("'{}' holds COCO files", path.string())};
  const auto named = [&](std::string_view word) {
    std::vector<Path> found;
    std::ranges::copy_if(files, std::back_inserter(found),
                         [&](const Path& file) { return folded_name(file).find(word) != std::string::npos; });
    return found;
  };
  const std::vector<Path> training = named("train");
  const std::vector<Path> validation = named("val");
  if (training.size() != 1 || validation.size() != 1 || training == validation)
    throw several_choices(path, "COCO file", files);
  return Layout{.flags = {"--coco", training.front(), "--val-set", validation.front()},
                .reason = fmt::format("'{}' holds COCO files for training and for validation", path.string())};
}

}  // namespace

std::optional<Layout> recognise_layout(const Path& path) {
  if (is_voc_folder(path)) return layout_of_voc(path);
  if (auto devkit = layout_of_devkit(path)) return devkit;
  if (auto coco = layout_of_coco(path)) return coco;
  if (!has_images_with_xml(path)) return std::nullopt;
  return Layout{.flags = {"--voc", path},
                .reason = fmt::format("'{}' holds images, and XML files of the same names", path.string())};
}

}  // namespace candor::detect
