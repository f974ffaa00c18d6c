#include "data/readers/clips/stored_clips.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>

#include "formats/unicode.h"

namespace candor::classify {

std::optional<Form> form_asked_for(const ListingRequest& request) {
  if (request.flow) return Form::Hdf5;
  if (!request.file_type) return std::nullopt;
  if (request.file_type->value == "jpg") return Form::Frames;
  return request.file_type->value == "hdf5" ? Form::Hdf5 : Form::Video;
}

std::vector<StoredClip> best_of(Disk& disk, const Folder& folder, std::span<Item* const> forms,
                                std::optional<Form> wanted) {
  if (forms.size() > 1) {
    for (Item* item : forms) disk.holds_frames(folder, *item);
  }
  const bool has_wanted = std::ranges::any_of(forms, [&](const Item* item) { return item->form == wanted; });
  const Form best = has_wanted ? *wanted : std::ranges::min(forms, {}, &Item::form)->form;
  const auto other =
      std::ranges::find_if(forms, [&](const Item* item) { return item->form != best && item->form < Form::Folder; });
  const bool shares_stem = std::ranges::count(forms, best, &Item::form) > 1;

  std::vector<StoredClip> clips;
  for (const Item* item : forms) {
    if (item->form != best) continue;
    clips.push_back({.path = folder.path / item->name,
                     .form = best,
                     .stem = std::string(stem_of(item->name)),
                     .passed_over = other == forms.end() ? "" : (*other)->name,
                     .shares_stem = shares_stem});
  }
  return clips;
}

Contents contents_of(Disk& disk, Folder& folder, std::optional<Form> wanted) {
  Contents contents;
  std::map<std::string, std::vector<Item*>> forms_of_stem;
  for (Item& item : folder.items) {
    if (item.claim != Match::None) continue;
    if (disk.holds_frames(folder, item) || item.form < Form::Folder) {
      forms_of_stem[normalized(stem_of(item.name))].push_back(&item);
    } else if (item.form == Form::Folder) {
      contents.subfolders.push_back(folder.path / item.name);
    } else {
      contents.other_files.push_back(folder.path / item.name);
    }
  }
  for (const auto& [stem, forms] : forms_of_stem) {
    std::ranges::move(best_of(disk, folder, forms, wanted), std::back_inserter(contents.clips));
  }
  std::ranges::sort(contents.subfolders, {}, [](const Path& path) { return normalized(path.native()); });
  return contents;
}

Contents contents_below(Disk& disk, Folder& folder, std::optional<Form> wanted, int levels) {
  Contents all;
  std::set<const Folder*> seen = {&folder};  // links may form a loop
  for (std::deque<std::pair<Folder*, int>> queue = {{&folder, 0}}; !queue.empty(); queue.pop_front()) {
    const auto [current, level] = queue.front();
    Contents contents = contents_of(disk, *current, wanted);
    std::ranges::move(contents.clips, std::back_inserter(all.clips));
    std::ranges::move(contents.other_files, std::back_inserter(all.other_files));
    if (level == levels) continue;
    for (const Path& path : contents.subfolders) {
      Folder* subfolder = disk.open(path);
      if (subfolder == nullptr || !seen.insert(subfolder).second) continue;
      if (subfolder->items.empty()) all.subfolders.push_back(path);
      queue.emplace_back(subfolder, level + 1);
    }
  }
  return all;
}

media::ClipFile file_of(const StoredClip& stored, bool flow) {
  using media::Storage;
  if (stored.form == Form::Hdf5) return {stored.path, flow ? Storage::Hdf5Flow : Storage::Hdf5};
  return {stored.path, stored.form == Form::Frames || stored.form == Form::Folder ? Storage::Images : Storage::Video};
}

void assign_file(ListedClip& clip, const StoredClip& stored, const ListingRequest& request, Findings& findings) {
  clip.file = file_of(stored, request.flow);
  const auto where = [&] { return Origin{.file = stored.path.string(), .sample = clip.name}; };
  if (request.flow && stored.form != Form::Hdf5) {
    findings.add_grouped(
        "flow", {.code = Code::FlagConflict,
                 .where = where(),
                 .message = fmt::format("flow is read from HDF5 files, and '{}' is not one", stored.path.string()),
                 .fix = "name a folder of flow files, or pass --input-type rgb"});
  } else if (!stored.passed_over.empty() && stored.form != form_asked_for(request)) {
    findings.add_grouped("form", {.code = Code::DefaultsChosen,
                                  .where = where(),
                                  .message = fmt::format("'{}' is stored twice: '{}' is read, not '{}'", clip.name,
                                                         stored.path.filename().string(), stored.passed_over),
                                  .fix = "pass --file-type video, jpg or hdf5 to choose"});
  }
}

}  // namespace candor::classify
