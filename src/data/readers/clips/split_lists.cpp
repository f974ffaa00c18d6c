// The folders of text lists that HMDB51 and UCF101 come with.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "data/readers/clips/annotations.h"
#include "data/readers/clips/names.h"
#include "formats/numbers.h"
#include "formats/unicode.h"

namespace candor::classify {
namespace {

constexpr std::string_view kHmdb51Marker = "_test_split";
constexpr std::string_view kClassIndex = "classind.txt";

// A file named PREFIX + marker + number + ".txt".
struct NumberedName {
  std::string prefix;
  int64_t split = 0;
};

std::optional<NumberedName> numbered(std::string_view name, std::string_view marker) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || folded(name.substr(dot)) != ".txt") return std::nullopt;
  const size_t digits = name.substr(0, dot).find_last_not_of("0123456789") + 1;
  const auto split = whole_number(name.substr(digits, dot - digits));
  if (!split || digits < marker.size()) return std::nullopt;
  const size_t start = digits - marker.size();
  if (folded(name.substr(start, marker.size())) != marker) return std::nullopt;
  return NumberedName{normalized(name.substr(0, start)), *split};
}

std::optional<NumberedName> hmdb51_list(std::string_view name) {
  const auto list = numbered(name, kHmdb51Marker);
  return list && !list->prefix.empty() ? list : std::nullopt;
}

std::optional<int64_t> ucf101_split(std::string_view name, std::string_view marker) {
  const auto list = numbered(name, marker);
  return list && list->prefix.empty() ? std::optional(list->split) : std::nullopt;
}

int64_t choose_split(const std::set<int64_t>& splits, const Path& folder, Annotations& annotations) {
  const std::string known = fmt::format("{}", fmt::join(splits, ", "));
  if (const auto& asked = annotations.request.split) {
    if (splits.contains(asked->value)) return asked->value;
    throw Fault({.code = Code::FileMissing,
                 .where = asked->origin,
                 .message = fmt::format("'{}' has no lists for split {}", folder.string(), asked->value),
                 .fix = fmt::format("pass --split with one that it has: {}", known)});
  }
  if (splits.size() > 1) {
    annotations.findings.add({.code = Code::DefaultsChosen,
                              .where = {.flag = "--split"},
                              .message = fmt::format("split {} is used, of {}", *splits.begin(), known),
                              .fix = "pass --split N to choose"});
  }
  return *splits.begin();
}

// Splits off a line's last word. If the line has only one word, the last word is empty.
std::pair<std::string_view, std::string_view> split_last_word(std::string_view line) {
  const size_t gap = line.find_last_of(" \t");
  if (gap == std::string_view::npos) return {line, line.substr(line.size())};
  return {trimmed(line.substr(0, gap)), line.substr(gap + 1)};
}

void read_hmdb51_list(const TextFile& file, const std::string& label, Annotations& annotations) {
  for (const std::string_view line : file.line_views()) {
    const auto [name, flag] = split_last_word(line);
    if (flag != "0" && flag != "1" && flag != "2") {
      const bool has_flag = !flag.empty() && form_of_file(flag) != Form::Video;
      const Entry entry = entry_for(has_flag ? name : line, label, Split::Unassigned, {});
      annotations.reject(has_flag ? "bad flag" : "no flag",
                         {.code = Code::FileMalformed,
                          .where = file.origin_of(has_flag ? flag : line).with_sample(entry.name),
                          .message = has_flag ? fmt::format("'{}' is not a split flag", flag)
                                              : fmt::format("'{}' has no split flag", line),
                          .fix = "end the line with a space and 1 (training), 2 (validation) or 0 (unused)"});
      continue;
    }
    Entry entry = entry_for(name, label, flag == "1" ? Split::Train : Split::Validation, file.origin_of(name));
    entry.is_wanted = flag != "0";
    annotations.add(std::move(entry), {});
  }
}

// The number that UCF101's lists put beside a class or a clip.
struct Numbered {
  Sourced<int64_t> number;
  int64_t label = kNoLabel;
};

std::vector<int64_t> read_class_index(const TextFile& file, Annotations& annotations) {
  const std::string fix = "write each class as a number, a space and its name";
  std::vector<Sourced<std::string>> classes;
  std::vector<int64_t> numbers;
  for (const std::string_view line : file.line_views()) {
    const size_t gap = std::min(line.find_first_of(" \t"), line.size());
    const auto number = whole_number(line.substr(0, gap));
    if (!number) throw_malformed(file.origin_of(line), fmt::format("'{}' does not start with a number", line), fix);
    const std::string_view name = trimmed(line.substr(gap));
    classes.push_back({std::string(name), file.origin_of(name.empty() ? line : name)});
    numbers.push_back(*number);
  }
  if (classes.empty()) throw_malformed({.file = file.name()}, "the list of classes is empty", fix);
  annotations.table = {std::move(classes), {{.file = file.name()}, "the list of classes"}, ClassTable::Spelling::Loose};
  return numbers;
}

// The folder gives the label, so any consistent numbering is harmless. Lines that depart from the usual one are
// reported.
void check_numbers(const std::vector<Numbered>& lines, const std::vector<int64_t>& class_numbers,
                   Annotations& annotations) {
  const auto expected = [&](size_t way, int64_t label) {
    return std::array{class_numbers[label], label + 1, label}.at(way);
  };
  std::array<int64_t, 3> votes{};
  for (const Numbered& line : lines) {
    for (size_t way = 0; way < votes.size(); ++way)
      votes.at(way) += line.number.value == expected(way, line.label) ? 1 : 0;
  }
  const size_t way = std::ranges::max_element(votes) - votes.begin();
  for (const auto& [number, label] : lines) {
    if (number.value == expected(way, label)) continue;
    const Sourced<std::string>& name = annotations.table.classes()[label];
    annotations.findings.add_grouped(
        fmt::format("{} {}", number.origin.file, number.value - label),
        {.code = Code::LabelConflict,
         .where = number.origin,
         .message = fmt::format("the line gives class {}, but its folder '{}' is class {}; the folder is used",
                                number.value, name.value, expected(way, label)),
         .fix = fmt::format("write {}, or move the clip to its class", expected(way, label)),
         .related = {{name.origin, "the folder's class"}}});
  }
}

void read_ucf101_list(const TextFile& file, Split split, const std::vector<int64_t>& class_numbers,
                      Annotations& annotations) {
  std::vector<Numbered> numbered_lines;
  for (const std::string_view line : file.line_views()) {
    const auto [head, last_word] = split_last_word(line);
    const auto number = whole_number(last_word);
    const std::string_view path = number ? head : line;
    const std::string label = Path(entry_for(path, "", split, {}).folder()).parent_path().filename().string();
    const bool has_extra_word = !number && !last_word.empty() && stem_of(head) != head && stem_of(line) == line;
    if (label.empty() || has_extra_word) {
      annotations.reject("line", {.code = Code::FileMalformed,
                                  .where = file.origin_of(line),
                                  .message = fmt::format("'{}' {}", line,
                                                         label.empty() ? "names no class folder"
                                                                       : "ends in a word that is not a class number"),
                                  .fix = "write CLASS/NAME.avi, and then the number of the class or nothing"});
      continue;
    }
    const Origin origin = file.origin_of(path);
    annotations.add(entry_for(path, label, split, origin), origin);
    const Entry& entry = annotations.entries.back();
    if (number && entry.label != kNoLabel) {
      numbered_lines.push_back({{*number, file.origin_of(last_word).with_sample(entry.name)}, entry.label});
    }
  }
  check_numbers(numbered_lines, class_numbers, annotations);
}

}  // namespace

bool is_split_list(std::string_view name) {
  return hmdb51_list(name) || ucf101_split(name, "trainlist") || ucf101_split(name, "testlist") ||
         folded(name) == kClassIndex;
}

FileNames read_hmdb51(const Path& folder, const FileNames& names, Annotations& annotations) {
  FileNames used;
  std::set<int64_t> splits;
  std::map<std::string, std::map<int64_t, Path>> lists_of_class;
  for (const std::string& name : names) {
    const auto list = hmdb51_list(name);
    if (!list || !lists_of_class[list->prefix].try_emplace(list->split, folder / name).second) continue;
    splits.insert(list->split);
    used.push_back(name);
  }
  if (used.empty()) return used;

  const int64_t split = choose_split(splits, folder, annotations);
  std::vector<Sourced<std::string>> classes;
  classes.reserve(lists_of_class.size());
  for (const auto& [label, lists] : lists_of_class) {
    classes.push_back({label, {.file = (lists.contains(split) ? lists.at(split) : lists.begin()->second).string()}});
  }
  annotations.table = {std::move(classes), {}, ClassTable::Spelling::Exact};
  for (const auto& [label, lists] : lists_of_class) {
    if (lists.contains(split)) {
      read_hmdb51_list(TextFile::read(lists.at(split)), label, annotations);
      continue;
    }
    const std::string absent = (folder / fmt::format("{}{}{}.txt", label, kHmdb51Marker, split)).string();
    annotations.has_rejections = true;
    annotations.findings.add_grouped("list",
                                     {.code = Code::FileMissing,
                                      .where = {.file = absent},
                                      .message = fmt::format("class '{}' has no list for split {}", label, split),
                                      .fix = fmt::format("restore '{}', or remove the class's other lists", absent),
                                      .related = {{{.file = lists.begin()->second.string()}, "makes it a class"}}});
  }
  return used;
}

FileNames read_ucf101(const Path& folder, const FileNames& names, Annotations& annotations) {
  FileNames used;
  std::set<int64_t> splits;
  std::map<std::pair<std::string_view, int64_t>, std::string> lists;
  std::string class_index = "classInd.txt";
  for (const std::string& name : names) {
    if (folded(name) == kClassIndex) used.push_back(class_index = name);
    for (const std::string_view marker : {"trainlist", "testlist"}) {
      const auto split = ucf101_split(name, marker);
      if (!split || !lists.try_emplace({marker, *split}, name).second) continue;
      splits.insert(*split);
      used.push_back(name);
    }
  }
  if (splits.empty()) return {};

  const int64_t split = choose_split(splits, folder, annotations);
  const auto read = [&](const std::string& name) {
    if (std::ranges::find(names, name) != names.end()) return TextFile::read(folder / name);
    throw Fault({.code = Code::FileMissing,
                 .where = {.file = (folder / name).string()},
                 .message = fmt::format("'{}' holds lists like UCF101's, but no {}", folder.string(), name),
                 .fix = fmt::format("restore {}", name)});
  };
  const std::vector<int64_t> class_numbers = read_class_index(read(class_index), annotations);
  for (const auto& [marker, purpose] : {std::pair("trainlist", Split::Train), {"testlist", Split::Validation}}) {
    const auto list = lists.try_emplace({marker, split}, fmt::format("{}{:02}.txt", marker, split)).first;
    read_ucf101_list(read(list->second), purpose, class_numbers, annotations);
  }
  return used;
}

}  // namespace candor::classify
