// Reads CSV lists: those of Kinetics and Moments in Time, and plain ones of path, label and split.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "data/readers/clips/annotations.h"
#include "data/readers/clips/names.h"
#include "formats/csv.h"
#include "formats/numbers.h"
#include "formats/unicode.h"

namespace candor::classify {
namespace {

using Names = std::vector<std::string_view>;

// The accepted column names, in order of preference.
const Names kPathNames = {"path",       "video_path", "file_path", "filepath", "clip_path",
                          "file",       "filename",   "file_name", "video",    "clip",
                          "video_name", "clip_name",  "video_id",  "name",     "id"};
const Names kLabelNames = {"label", "class", "class_name", "category", "action", "tag"};
const Names kSplitNames = {"split", "subset", "set"};
const Names kYoutubeNames = {"youtube_id"};
const Names kStartNames = {"time_start",      "start_time", "start_seconds", "start_sec",
                           "start_timestamp", "t_start",    "start",         "begin"};
const Names kEndNames = {"time_end",      "end_time",       "stop_time", "end_seconds", "end_sec",
                         "end_timestamp", "stop_timestamp", "t_end",     "end",         "stop"};
const Names kFirstFrameNames = {"start_frame", "frame_start", "first_frame"};
const Names kLastFrameNames = {"end_frame", "frame_end", "stop_frame", "last_frame"};

Names all_column_names() {
  Names all;
  for (const Names* names : {&kPathNames, &kLabelNames, &kSplitNames, &kYoutubeNames}) {
    all.insert(all.end(), names->begin(), names->end());
  }
  all.insert(all.end(), {kStartNames.front(), kEndNames.front()});  // the others could be the names of classes
  return all;
}

struct Columns {
  std::optional<size_t> clip, label, split, start, end;
  bool is_kinetics = false;
  bool in_frames = false;
  size_t count = 0;  // 0 with no header
};

// A row, before the classes are known.
struct Row {
  Entry entry;
  Origin label_origin;
};

Columns columns_of(const CsvReader& reader, const std::optional<CsvRow>& first, Split split) {
  const std::string fix = "start the file with the row path,label,split (the split is optional)";
  if (reader.header().empty()) {
    const auto is_heading = [names = all_column_names()](const Sourced<std::string>& cell) {
      return std::ranges::find(names, CsvReader::column_name(cell.value)) != names.end();
    };
    if (first && (is_heading(first->front()) || (first->size() > 1 && folded((*first)[1].value) == "label"))) {
      throw_malformed(first->front().origin, "this row does not name both a path and a label column", fix);
    }
    // Moments in Time counts its labellers' votes in the third column.
    const bool has_split_column =
        first && first->size() > 2 && !whole_number((*first)[2].value) && !(*first)[2].value.empty();
    return {.clip = 0, .label = 1, .split = has_split_column ? std::optional<size_t>(2) : std::nullopt};
  }
  const auto youtube_id = reader.column(kYoutubeNames);
  Columns columns{.clip = youtube_id ? youtube_id : reader.column(kPathNames),
                  .label = reader.column(kLabelNames),
                  .split = reader.column(kSplitNames),
                  .start = reader.column(kStartNames),
                  .end = reader.column(kEndNames),
                  .is_kinetics = youtube_id.has_value(),
                  .count = reader.header().size()};
  if (!columns.clip || (!columns.label && split != Split::Test)) {
    throw_malformed(reader.header().front().origin,
                    fmt::format("no column is named '{}'", columns.clip ? "label" : "path"), fix);
  }
  if (!columns.start && !columns.end) {
    columns.start = reader.column(kFirstFrameNames);
    columns.end = reader.column(kLastFrameNames);
    columns.in_frames = true;
  }
  if (!columns.is_kinetics && columns.start.has_value() != columns.end.has_value()) {
    throw_malformed(reader.header()[columns.start ? *columns.start : *columns.end].origin,
                    fmt::format("this column gives each clip's {}, and none gives its {}",
                                columns.start ? "start" : "end", columns.start ? "end" : "start"),
                    "name the two columns time_start and time_end, or remove this one to use whole clips");
  }
  return columns;
}

// Parses seconds, or [hours:]minutes:seconds. Spreadsheets and pandas write 10 as 10.0, 10,0 or 1E+01. "1,000" is
// rejected, because it could be one second or a thousand.
double time_in(const Sourced<std::string>& cell) {
  std::string text = cell.value;
  const size_t comma = text.find(',');
  const bool may_be_thousands =
      comma != std::string::npos && text.size() == comma + 4 && text.find(':') == std::string::npos;
  std::ranges::replace(text, ',', '.');
  double seconds = text.empty() || may_be_thousands || std::ranges::count(text, ':') > 2 ? NAN : 0;
  for (const auto part : std::views::split(text, ':')) {
    const double number = number_from<double>(std::string_view(part.begin(), part.end())).value_or(NAN);
    seconds = number >= 0 ? (60 * seconds) + number : NAN;
  }
  if (seconds < 1e9) return seconds;
  throw_malformed(cell.origin, fmt::format("'{}' is not a time", cell.value),
                  "write it in seconds, as 12.5, or as 0:00:12.5");
}

// Kinetics' times are whole seconds, since they name its clips. So "1.000" would be a thousand, and is rejected.
int64_t whole_seconds(const Sourced<std::string>& cell) {
  const double seconds = time_in(cell);
  const size_t point = cell.value.find('.');
  if (seconds == std::floor(seconds) && (point == std::string::npos || cell.value.size() != point + 4))
    return static_cast<int64_t>(seconds);
  throw_malformed(cell.origin, fmt::format("'{}' is not a time", cell.value),
                  "write a whole number of seconds, in digits alone");
}

// Returns nullopt if both cells are empty. Frames count from 0, and the last one is included.
std::optional<Segment> segment_of(const Sourced<std::string>& start, const Sourced<std::string>& end,
                                  const Columns& columns) {
  if (start.value.empty() && end.value.empty()) return std::nullopt;
  Segment segment{.begin = time_in(start),
                  .end = time_in(end) + (columns.in_frames ? 1 : 0),
                  .in_seconds = !columns.in_frames,
                  .origin = start.origin,
                  .is_of_table = true,
                  .may_be_cut = columns.is_kinetics};
  if (segment.end > segment.begin) return segment;
  throw_malformed(end.origin,
                  fmt::format("the clip ends at {}, which is not after its start at {}", end.value, start.value),
                  "correct the two");
}

void note_unused_columns(const CsvRow& header, const Columns& columns, Findings& findings) {
  const std::array used = {columns.clip, columns.label, columns.split, columns.start, columns.end};
  std::vector<std::string> unused;
  for (size_t i = 0; i < header.size(); ++i) {
    if (!header[i].value.empty() && std::ranges::count(used, std::optional(i)) == 0) unused.push_back(header[i].value);
  }
  if (unused.empty()) return;
  findings.add_grouped(
      quoted_list(unused),
      {.code = Code::ColumnUnused,
       .where = header.front().origin,
       .message = fmt::format("{} {} not used", quoted_list(unused), unused.size() == 1 ? "is" : "are"),
       .fix = "none needed, unless one should be named path, label, split, time_start or time_end"});
}

Row row_of(const CsvRow& cells, const Columns& columns, Split split) {
  const auto cell = [&](std::optional<size_t> column) -> Sourced<std::string> {
    if (!column || *column >= cells.size()) return {"", cells.back().origin};
    return {std::string(trimmed(cells[*column].value)), cells[*column].origin};
  };
  for (size_t i = columns.count; columns.count > 0 && i < cells.size(); ++i) {
    if (cells[i].value.empty()) continue;
    throw_malformed(cells[i].origin, fmt::format("this row has more cells than the {} of the header", columns.count),
                    "put quotes around a cell that holds the separator");
  }
  const auto [clip, label, split_cell] = std::array{cell(columns.clip), cell(columns.label), cell(columns.split)};
  if (clip.value.empty()) throw_malformed(clip.origin, "this row names no clip", "fill it in, or remove the row");
  if (columns.split && (!split_cell.value.empty() || split == Split::Unassigned)) {
    const auto named = split_named(split_cell.value);
    if (!named) {
      throw_malformed(
          split_cell.origin.with_sample(clip.value),
          split_cell.value.empty() ? "this row has no split" : fmt::format("'{}' is not a split", split_cell.value),
          "write train, val or test");
    }
    split = *named;
  }
  if (label.value.empty() && split != Split::Test) {
    throw_malformed(label.origin.with_sample(clip.value), "this row has no label",
                    "write the clip's path, a comma and its class");
  }
  const bool has_span =
      columns.is_kinetics && !columns.in_frames && columns.start && columns.end && youtube_id_in(clip.value).empty();
  const std::string path = has_span ? fmt::format("{}_{:06}_{:06}", clip.value, whole_seconds(cell(columns.start)),
                                                  whole_seconds(cell(columns.end)))
                                    : clip.value;
  Entry entry = entry_for(path, label.value, split, clip.origin);
  if (columns.is_kinetics && entry.group.empty()) entry.group = entry.alias = clip.value;
  if (has_span || (!columns.is_kinetics && columns.start))
    entry.segment = segment_of(cell(columns.start), cell(columns.end), columns);
  // The times in a name such as ID_000010_000020 say that the file was cut to them.
  if (entry.segment && !youtube_id_in(entry.id).empty()) entry.segment->may_be_cut = true;
  return {std::move(entry), label.origin};
}

void read_rows(const TextFile& file, Split split, std::deque<Row>& rows, Annotations& annotations) {
  CsvReader reader(file, all_column_names());
  std::optional<CsvRow> cells = reader.next();
  const Columns columns = columns_of(reader, cells, split);
  note_unused_columns(reader.header(), columns, annotations.findings);
  const auto repeats_header = [&] {  // as in concatenated files
    return std::ranges::equal(*cells, reader.header(), {}, &Sourced<std::string>::value, &Sourced<std::string>::value);
  };
  for (; cells; cells = reader.next()) {
    if (repeats_header()) continue;
    try {
      rows.push_back(row_of(*cells, columns, split));
    } catch (const Fault& fault) {
      annotations.reject(fault.finding().fix, fault.finding());
    }
  }
}

bool has_rows_of(const std::deque<Row>& rows, Split split) {
  return std::ranges::any_of(rows, [&](const Row& row) { return row.entry.split == split; });
}

// Takes the classes from the training rows, or from all rows if there are none. They are sorted by number or by name.
ClassTable classes_in(const std::deque<Row>& rows) {
  const bool has_training = has_rows_of(rows, Split::Train);
  std::map<std::string, Origin> first_uses;
  for (const auto& [entry, origin] : rows) {
    if (entry.label_name.empty() || (has_training && entry.split != Split::Train)) continue;
    first_uses.try_emplace(normalized(entry.label_name), origin);
  }
  std::vector<Sourced<std::string>> classes;
  classes.reserve(first_uses.size());
  for (const auto& [name, origin] : first_uses) classes.push_back({name, origin});
  const auto number = [](const Sourced<std::string>& name) { return whole_number(name.value); };
  if (std::ranges::all_of(classes, [&](const auto& name) { return number(name).has_value(); })) {
    std::ranges::stable_sort(classes, {}, number);
  }
  Related list{{.file = classes.empty() ? "" : classes.front().origin.file}, "the training rows"};
  return {std::move(classes), std::move(list), ClassTable::Spelling::Exact};
}

ClassTable moments_categories(const TextFile& file) {
  std::vector<Sourced<std::string>> classes;
  CsvReader reader(file);
  while (const auto row = reader.next()) classes.push_back(row->front());
  return {std::move(classes), {{.file = file.name()}, "the list of categories"}, ClassTable::Spelling::Exact};
}

void add_rows(std::deque<Row>& rows, Annotations& annotations) {
  const bool tests_validate = has_rows_of(rows, Split::Train) && !has_rows_of(rows, Split::Validation);
  for (; !rows.empty(); rows.pop_front()) {
    auto& [entry, label_origin] = rows.front();
    if (tests_validate && entry.split == Split::Test && !entry.label_name.empty()) {
      entry.split = Split::Validation;
      annotations.findings.add_grouped("test", {.code = Code::DefaultsChosen,
                                                .where = entry.origin.with_sample(entry.name),
                                                .message = "no row is for validation, so the test rows are used for it",
                                                .fix = "mark some rows as val to keep the test rows unseen"});
    }
    annotations.add(std::move(entry), label_origin);
  }
}

// Returns the split that a file name such as "kinetics-400_val.csv" or "trainingSet.csv" gives.
std::optional<Split> split_of_table(const std::string& name) {
  if (!is_table(name)) return std::nullopt;
  const std::string lower = folded(name);
  std::optional<Split> split;
  for (std::string_view rest = lower; !rest.empty();) {
    std::string_view word = rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    if (word.ends_with("set")) word.remove_suffix(3);
    const auto named = split_named(word);
    if (named && split && named != split) return std::nullopt;
    if (named) split = named;
  }
  return split;
}

}  // namespace

void read_table(const TextFile& file, Annotations& annotations) {
  std::deque<Row> rows;
  read_rows(file, Split::Unassigned, rows, annotations);
  annotations.table = classes_in(rows);
  add_rows(rows, annotations);
}

FileNames read_tables(const Path& folder, const FileNames& names, Annotations& annotations) {
  std::map<Split, std::string> tables;
  for (const std::string& name : names) {
    const auto split = split_of_table(name);
    if (!split || tables.try_emplace(*split, name).second) continue;
    throw_malformed(
        {.file = (folder / name).string()},
        fmt::format("both '{}' and '{}' are named as the {} list", tables[*split], name, spellings_of(*split).front()),
        fmt::format("move one of them out of '{}'", folder.string()));
  }
  FileNames used;
  std::deque<Row> rows;
  for (const auto& [split, name] : tables) {
    read_rows(TextFile::read(folder / name), split, rows, annotations);
    used.push_back(name);
  }
  if (used.empty()) return used;
  const auto categories = std::ranges::find(names, "moments_categories.txt", folded);
  if (categories == names.end()) {
    annotations.table = classes_in(rows);
  } else {
    annotations.table = moments_categories(TextFile::read(folder / *categories));
    used.push_back(*categories);
  }
  add_rows(rows, annotations);
  return used;
}

}  // namespace candor::classify
