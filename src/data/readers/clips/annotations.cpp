#include "data/readers/clips/annotations.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "data/readers/clips/disk.h"
#include "formats/paths.h"
#include "formats/unicode.h"

namespace candor::classify {
namespace {

[[noreturn]] void throw_no_lists(Disk& disk, const Folder& folder, const Origin& flag) {
  std::vector<std::string> choices;
  for (const Item& item : folder.items) {
    const Folder* inner = item.form == Form::Folder ? disk.open(folder.path / item.name) : nullptr;
    const bool has_lists = inner != nullptr && std::ranges::any_of(inner->items, is_split_list, &Item::name);
    if (has_lists || is_table(item.name) || folded_extension(item.name) == ".json")
      choices.push_back((folder.path / item.name).string());
  }
  throw Fault({.code = Code::FileMissing,
               .where = flag,
               .message = fmt::format("'{}' holds no split lists", folder.path.string()),
               .cause = "no file is named like CLASS_test_split1.txt, trainlist01.txt or train.csv",
               .fix = choices.empty() ? "name the annotations, or leave the flag out to take each folder as a class"
                                      : fmt::format("give --annotation-path one of these: {}", quoted_list(choices))});
}

// Reads a folder of lists, and returns whether its layout has numbered splits.
bool read_folder(Disk& disk, const Folder& folder, Annotations& annotations) {
  if (folder.error_number != 0) throw_unreadable(folder.path, folder.error_number);
  FileNames names;
  for (const Item& item : folder.items) {
    if (item.form != Form::Folder) names.push_back(item.name);
  }
  std::ranges::sort(names);
  for (const auto read : {read_hmdb51, read_ucf101, read_tables}) {
    const FileNames used = read(folder.path, names, annotations);
    if (used.empty()) continue;
    std::erase_if(names, [&](const std::string& name) { return std::ranges::find(used, name) != used.end(); });
    if (!names.empty()) {
      annotations.findings.add({.code = Code::FileIgnored,
                                .where = {.file = (folder.path / names.front()).string()},
                                .message = fmt::format("not read, as no list is named so: {}", quoted_list(names))});
    }
    return read != read_tables;
  }
  throw_no_lists(disk, folder, annotations.request.annotation_path->origin);
}

void read_single_file(const Sourced<Path>& path, Annotations& annotations) {
  TextFile file = TextFile::read(path.value);
  const std::string name = path.value.filename().string();
  if (is_split_list(name)) {
    const Path folder = path.value.has_parent_path() ? path.value.parent_path() : ".";
    throw_malformed({.file = file.name()}, fmt::format("'{}' is only one of several split lists", name),
                    fmt::format("name their folder: --annotation-path '{}'", folder.string()));
  }
  if (folded_extension(path.value) == ".json" || (!is_table(path.value) && trimmed(file.text()).starts_with('{'))) {
    read_json(std::move(file), annotations);
  } else {
    read_table(file, annotations);
  }
}

}  // namespace

void throw_malformed(Origin where, std::string message, std::string fix) {
  throw Fault(
      {.code = Code::FileMalformed, .where = std::move(where), .message = std::move(message), .fix = std::move(fix)});
}

std::string_view Entry::file_name() const { return std::string_view(path).substr(path.rfind('/') + 1); }

std::string_view Entry::folder() const { return std::string_view(path).substr(0, path.rfind('/') + 1); }

Entry entry_for(std::string_view path, std::string label_name, Split split, Origin origin) {
  Entry entry{
      .label_name = std::move(label_name), .path = std::string(path), .origin = std::move(origin), .split = split};
  std::ranges::replace(entry.path, '\\', '/');
  while (entry.path.ends_with('/')) entry.path.pop_back();
  entry.id = stem_of(entry.file_name());
  entry.alias = youtube_id_in(entry.id);
  const bool is_named_by_path = !entry.folder().empty() || entry.label_name.empty();
  entry.name = is_named_by_path ? std::string(stem_of(entry.path)) : entry.label_name + "/" + entry.id;
  entry.group = source_of(entry.id, entry.label_name);
  return entry;
}

void Annotations::add(Entry entry, const Origin& label_origin) {
  if (entry.split == Split::Test && !request.with_testing) entry.is_wanted = false;
  if (entry.is_wanted && entry.needs_label()) {
    entry.label = table.position_of(entry.label_name);
    if (entry.label == kNoLabel)
      table.resolve({entry.label_name, label_origin}, entry.name, request.skip_bad, findings);
  }
  entries.push_back(std::move(entry));
}

void Annotations::reject(const std::string& kind, Finding finding) {
  has_rejections = true;
  const std::string key = finding.where.file + ": " + kind;
  findings.add_grouped(key, skippable(std::move(finding), request.skip_bad));
}

void read_annotations(Annotations& annotations) {
  const ListingRequest& request = annotations.request;
  Disk disk;
  bool has_splits = false;
  if (const Folder* folder = disk.open(request.annotation_path->value)) {
    has_splits = read_folder(disk, *folder, annotations);
  } else {
    read_single_file(*request.annotation_path, annotations);
  }
  if (request.split && !has_splits) {
    annotations.findings.add({.code = Code::FlagNoEffect,
                              .where = request.split->origin,
                              .message = fmt::format("--split has no effect: '{}' holds a single split",
                                                     request.annotation_path->value.string()),
                              .fix = "remove the flag"});
  }
}

}  // namespace candor::classify
