#include "recipes/detect/samples/sets.h"

#include <fmt/format.h>

#include <ranges>

#include "diag/phrases.h"
#include "engine/carry_on.h"
#include "engine/holdout.h"
#include "formats/unicode.h"
#include "media/image_files.h"
#include "recipes/detect/samples/coco.h"
#include "recipes/detect/samples/folders.h"
#include "recipes/detect/samples/voc.h"

namespace candor::detect {
namespace {

struct SetFile {
  Path file;
  std::optional<Path> voc_root;  // else it is COCO's
};
using SetFiles = std::vector<SetFile>;

// "voc_2007_trainval", "coco_2014_val".
struct OldName {
  std::string year, set;
};

std::optional<OldName> old_name(const std::string& name, std::string_view prefix) {
  constexpr size_t kYearDigits = 4;
  const size_t end = prefix.size() + kYearDigits;
  if (!name.starts_with(prefix) || name.size() < end + 2 || name[end] != '_') return std::nullopt;
  return OldName{name.substr(prefix.size(), kYearDigits), name.substr(end + 1)};
}

SetFiles voc_set(const Path& root, const std::string& name) {
  const auto list = find_in(root, Path("ImageSets/Main") / (folded_extension(name) == ".txt" ? name : name + ".txt"));
  if (!list) return {};
  return {SetFile{*list, root}};
}

SetFiles voc_set_of_year(const Path& base, const OldName& name) {
  const std::string own = "VOC" + name.year;
  for (const Path& root : {base / own, base / ("VOCdevkit" + name.year) / own, base / "VOCdevkit" / own,
                           (base / ".." / own).lexically_normal()}) {
    if (SetFiles found = voc_set(root, name.set); !found.empty()) return found;
  }
  if (name.year == "0712") {
    const SetFiles first = voc_set_of_year(base, {"2007", name.set});
    const SetFiles second = voc_set_of_year(base, {"2012", name.set});
    if (!first.empty() && !second.empty() && first[0].file != second[0].file) return {first[0], second[0]};
  }
  // A folder of another year must not stand in.
  const bool has_year = (base / "").parent_path().filename().string().starts_with("VOC20");
  return has_year ? SetFiles{} : voc_set(base, name.set);
}

SetFiles coco_set(const Path& root, const std::string& name) {
  for (const std::string& file : {"annotations/instances_" + name + ".json", "annotations/" + name + ".json",
                                  "instances_" + name + ".json", name + ".json", name + "/_annotations.coco.json"}) {
    if (const auto found = find_in(root, file)) return {{*found}};
  }
  return {};
}

Path folder_of(const Config& config, const char* option, const char* fallback) {
  return config.has(option) ? config.text(option) : fallback;
}

SetFiles find_set(const Config& config, const std::string& name) {
  Path coco = folder_of(config, "coco", "data/coco");
  if (folded_extension(coco) == ".json") coco = coco.has_parent_path() ? coco.parent_path() : ".";
  if (folded_extension(name) == ".json") {
    const auto found = find_in(coco, name);
    return {{found ? *found : find_in(coco / "annotations", name).value_or(name)}};
  }
  SetFiles found = config.has("voc") ? voc_set(config.text("voc"), name) : SetFiles{};
  if (found.empty() && config.has("coco")) found = coco_set(coco, name);
  if (!found.empty()) return found;
  if (const auto old = old_name(name, "voc_")) return voc_set_of_year(folder_of(config, "voc", "data"), *old);
  if (const auto old = old_name(name, "coco_")) return coco_set(coco, old->set + old->year);
  return {};
}

Fault no_such_set(const Config& config, std::string_view option, const std::string& name) {
  const Path root = config.has("voc") || config.has("coco") ? data_origin(config).file : "data";
  const auto lists = find_in(root, config.has("coco") ? "annotations" : "ImageSets/Main");
  std::vector<std::string> names;
  for (const Path& file : lists ? entries_in(*lists) : std::vector<Path>()) names.push_back(file.stem().string());
  std::ranges::stable_sort(names, {}, &std::string::size);  // VOC also has a list for each class
  return Fault({.code = Code::FileMissing,
                .where = config.origin(option),
                .message = fmt::format("there is no set '{}' in '{}'", name, root.string()),
                .fix = names.empty() ? "give --voc the folder that holds ImageSets/Main, or --coco the one that holds "
                                       "the JSON files"
                                     : "name one of " + quoted_list(names)});
}

SetFiles files_of(const Config& config, std::string_view option) {
  const std::string names = config.text(option);
  if (SetFiles whole = find_set(config, names); !whole.empty() && std::filesystem::exists(whole[0].file)) return whole;
  SetFiles files;
  for (const auto part : std::views::split(names, '+')) {
    const std::string name(trimmed(std::string_view(part.begin(), part.end())));
    const SetFiles found = find_set(config, name);
    if (found.empty()) throw no_such_set(config, option, name);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

std::optional<Path> image_folder_of(const Config& config) {
  return config.has("images") ? std::optional(Path(config.text("images"))) : std::nullopt;
}

void list_files(const Config& config, const SetFiles& files, Listing& listing, const Faults& faults) {
  for (const SetFile& set : files)
    set.voc_root ? list_voc(*set.voc_root, set.file, listing, faults)
                 : list_coco(set.file, image_folder_of(config), listing, faults);
}

// A benchmark may list its test images, and keep their boxes to itself.
bool has_labels(const Config& config, const std::string& name) {
  const SetFiles files = find_set(config, name);
  Findings unseen;
  Listing listing;
  carry_on(unseen, [&] {
    list_files(config, files, listing, {unseen, true});
    return true;
  });
  return std::ranges::any_of(listing.samples, [](const Sample& sample) { return !sample.objects.empty(); });
}

}  // namespace

Origin data_origin(const Config& config) {
  for (const char* name : {"voc", "coco"}) {
    if (!config.has(name)) continue;
    std::error_code error;
    if (!std::filesystem::exists(config.text(name), error)) throw_unreadable(config.text(name), ENOENT);
    return {.file = config.text(name), .flag = config.origin(name).flag};
  }
  throw Fault({.code = Code::Usage, .message = "no data is named", .fix = "pass --voc DIR, or --coco FILE.json"});
}

void choose_sets(Config& config, Findings& findings) {
  if (config.has("train-set") || folded_extension(data_origin(config).file) == ".json") return;
  const auto choose = [&](const char* option, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (!find_set(config, name).empty()) config.choose(option, std::string(name));
    }
  };
  choose("train-set", {"train", "train2017", "train2014", "trainval"});
  if (!config.has("train-set")) return;
  if (config.text("train-set") != "trainval" && !config.is_on("no-val") && !config.typed("val-fraction"))
    choose("val-set", {"val", "valid", "val2017", "val2014"});
  if (!config.is_on("no-val") && has_labels(config, "test")) {
    const Origin test{.file = find_set(config, "test").front().file.string()};
    const bool validates = !config.has("val-set") && validates_on_test(config, true, test, findings);
    if (!config.has("val-set") || config.text("val-set") != "test")
      config.choose(validates ? "val-set" : "test-set", "test");
  }
  findings.add({.code = Code::DefaultsChosen,
                .where = data_origin(config),
                .message = fmt::format("training on the set '{}'{}", config.text("train-set"),
                                       config.has("val-set") ? ", validating on '" + config.text("val-set") + "'" : ""),
                .fix = "--train-set and --val-set choose others"});
}

Listing list_sets(const Config& config, std::string_view option, const Faults& faults) {
  Listing listing;
  if (!config.has(option)) {
    listing.origin = data_origin(config);
    if (config.has("voc")) {
      list_voc(listing.origin.file, std::nullopt, listing, faults);
    } else if (is_folder(listing.origin.file)) {
      throw Fault({.code = Code::Usage,
                   .where = listing.origin,
                   .message = fmt::format("'{}' is a folder, and no set is named", listing.origin.file),
                   .fix = fmt::format("pass --{}, or give --coco a JSON file", option)});
    } else {
      list_coco(listing.origin.file, image_folder_of(config), listing, faults);
    }
    return listing;
  }
  const SetFiles files = files_of(config, option);
  listing.origin = {.file = files.front().file.string(), .flag = config.origin(option).flag};
  list_files(config, files, listing, faults);
  return listing;
}

Samples list_images(std::span<const std::string> inputs, const Faults& faults) {
  Samples samples;
  std::map<std::string, Path> named;
  const auto add = [&](const Path& file, Path relative) {
    const std::string name = relative.replace_extension().string();
    if (const auto [first, is_new] = named.try_emplace(folded(name), file); !is_new) {
      faults.leave_out("name", {.code = Code::SampleAmbiguous,
                                .where = {.file = file.string(), .sample = name},
                                .message = fmt::format("the results of '{}' and of '{}' would both be named '{}'",
                                                       first->second.string(), file.string(), name),
                                .fix = "predict them in separate commands"});
      return;
    }
    samples.push_back({.name = name, .image = file});
  };
  for (const std::string& input : inputs) {
    if (!is_folder(input)) {
      add(input, Path(input).filename());
      continue;
    }
    const Path folder = find_in(input, "JPEGImages").value_or(input);
    const auto files = carry_on(faults.findings, [&] { return media::require_images(folder, faults.findings); });
    for (const Path& relative : files.value_or(std::vector<Path>())) add(folder / relative, relative);
  }
  return samples;
}

}  // namespace candor::detect
