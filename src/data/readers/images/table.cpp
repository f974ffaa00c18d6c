#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "data/readers/clips/annotations.h"
#include "data/readers/clips/names.h"
#include "data/readers/images/images.h"
#include "diag/phrases.h"
#include "formats/csv.h"
#include "formats/paths.h"
#include "formats/sniff.h"
#include "formats/text_file.h"
#include "formats/unicode.h"
#include "media/image_files.h"

namespace candor::classify {
namespace {

// The headings that are known: of the path, of the label and of the split, each in order of preference.
constexpr auto kColumns = std::to_array<std::string_view>(
    {"path",       "image_path", "file_path", "filepath", "filepaths", "file", "filename", "file_name", "fname",
     "image",      "image_name", "img",       "img_name", "image_id",  "id",   "label",    "labels",    "class",
     "class_name", "category",   "target",    "split",    "subset",    "set",  "is_valid"});
constexpr std::span kPathColumns = std::span(kColumns).subspan(0, 15);
constexpr std::span kImageColumns = std::span(kColumns).subspan(9, 5);  // these say that the files are images
constexpr std::span kLabelColumns = std::span(kColumns).subspan(15, 6);
constexpr std::span kSplitColumns = std::span(kColumns).subspan(21);

// pandas writes a missing label as NaN, and the other numbers of that column as "1.0".
std::string label_in(const std::string& cell) {
  if (folded(cell) == "nan" || cell == "#N/A") return "";
  const bool is_whole = cell.ends_with(".0") && cell.find_first_not_of("0123456789") == cell.size() - 2;
  return is_whole && cell.size() > 2 ? cell.substr(0, cell.size() - 2) : normalized(cell);
}

// fastai's column is_valid holds True or False.
std::optional<Split> split_in_cell(const std::string& cell) {
  if (folded(cell) == "true") return Split::Validation;
  return folded(cell) == "false" ? Split::Train : split_named(cell);
}

// Finds a listed image at its path from the table's folder, or else by its name anywhere below that folder.
class ImageFinder {
 public:
  explicit ImageFinder(const Path& table)
      : root_(table.has_parent_path() ? table.parent_path() : "."), own_folder_(root_ / table.stem()) {}

  // Throws Fault: sample-missing or sample-ambiguous.
  Path find(const Sourced<std::string>& cell) {
    std::string listed = cell.value;
    std::ranges::replace(listed, '\\', '/');
    const Path path = as_on_disk(listed);
    if (std::error_code error; std::filesystem::is_regular_file(root_ / path, error)) return root_ / path;
    if (!is_indexed_) index();
    std::vector<std::string> found;
    for (auto [entry, end] = by_name_.equal_range(path.filename()); entry != end; ++entry) {
      const Path folder = path.parent_path().filename();
      if (folder.empty() || folder == entry->second.parent_path().filename()) found.push_back(root_ / entry->second);
    }
    if (found.size() == 1) return found.front();
    const auto is_own = [&](const Path& file) { return file.parent_path() == own_folder_; };
    if (std::ranges::count_if(found, is_own) == 1) return *std::ranges::find_if(found, is_own);
    const Origin where = cell.origin.with_sample(cell.value);
    if (found.empty()) {
      throw Fault({.code = Code::SampleMissing,
                   .where = where,
                   .message = fmt::format("'{}' is not in '{}' or below it", cell.value, root_.string()),
                   .fix = "restore the image, or correct its path"});
    }
    throw Fault({.code = Code::SampleAmbiguous,
                 .where = where,
                 .message = fmt::format("'{}' could be any of {}", cell.value, quoted_list(found)),
                 .fix = "list its path from the table's folder"});
  }

 private:
  void index() {
    is_indexed_ = true;
    Findings other_files;
    for (const Path& relative : media::find_images(root_, Severity::Note, other_files)) {
      by_name_.emplace(relative.filename(), relative);
      by_name_.emplace(relative.stem(), relative);
    }
  }

  Path root_;
  Path own_folder_;  // train/ for train.csv. It settles a name that test/ has too.
  bool is_indexed_ = false;
  std::multimap<std::string, Path> by_name_;
};

struct Columns {
  size_t path = 0;
  size_t label = 1;
  std::optional<size_t> split;
  size_t headings = 0;
};

// With no header that it knows, the first column is the path and the second the label.
Columns columns_of(const CsvReader& reader) {
  if (reader.header().empty()) return {};
  const auto path = reader.column(kPathColumns);
  const auto label = reader.column(kLabelColumns);
  if (path && label) return {*path, *label, reader.column(kSplitColumns), reader.header().size()};
  throw_malformed(reader.header().front().origin,
                  fmt::format("the table has no column for the {}", path ? "labels" : "images"),
                  "name the columns path and label");
}

// Throws Fault.
LabelledImage read_image_row(const CsvRow& row, const Columns& columns, ImageFinder& finder) {
  if (row.size() <= std::max({columns.path, columns.label, columns.split.value_or(0)}))
    throw_malformed(row.back().origin, fmt::format("the row has only {}", counted(std::ssize(row), "cell")),
                    "give it a path and a label");
  for (size_t extra = columns.headings; extra > 0 && extra < row.size(); ++extra) {
    if (!row[extra].value.empty())
      throw_malformed(row[extra].origin, "the row has more cells than the header",
                      "put quotes around a value that holds the separator");
  }
  const Sourced<std::string>& name = row[columns.path];
  const auto split = columns.split ? split_in_cell(row[*columns.split].value) : Split::Unassigned;
  if (!split)
    throw_malformed(row[*columns.split].origin, fmt::format("'{}' names no split", row[*columns.split].value),
                    "write train, val or test");
  const Sourced<std::string> label{label_in(row[columns.label].value), row[columns.label].origin};
  if (label.value.empty() && split != Split::Test)
    throw_malformed(label.origin.with_sample(name.value), "the row has no label", "fill it in, or remove the row");
  return {{name.value, name.origin, *split}, finder.find(name), label};
}

Listing read_image_table(const ImageRequest& request, Findings& findings) {
  const TextFile file = TextFile::read(request.data.value);
  CsvReader reader(file, kColumns);
  const Columns columns = columns_of(reader);
  ImageFinder finder(request.data.value);
  std::vector<LabelledImage> images;
  while (const std::optional<CsvRow> row = reader.next()) {
    if (reader.header().empty() && images.empty() && row->size() > 1 &&
        std::ranges::count(kPathColumns, CsvReader::column_name(row->front().value)) > 0)
      throw_malformed(row->front().origin, "the table has no column for the labels", "name the columns path and label");
    try {
      images.push_back(read_image_row(*row, columns, finder));
    } catch (const Fault& fault) {
      findings.add_grouped(fault.finding().fix, skippable(fault.finding(), request.skip_bad));
    }
  }
  return listing_of(std::move(images), request, findings);
}

bool lists_labelled_images(const Path& file) {
  const auto rows = is_table(file) ? first_rows(file) : decltype(first_rows(file))();
  if (rows.size() < 2) return false;
  const auto has_heading = [&](std::span<const std::string_view> names) {
    return std::ranges::find_first_of(rows.front(), names) != rows.front().end();
  };
  if (has_heading(std::to_array<std::string_view>({"xmin", "x_min", "x1", "bbox"}))) return false;
  const bool names_images = std::ranges::any_of(rows[1], [](const std::string& cell) { return is_image_name(cell); });
  return has_heading(kLabelColumns) ? names_images || has_heading(kImageColumns)
                                    : rows[0].size() == 2 && is_image_name(rows[0][0]) && !is_image_name(rows[0][1]);
}

std::optional<Layout> recognise_table(const Path& data) {
  std::vector<Path> tables = sniff(data).files;
  std::erase_if(tables, [](const Path& file) {
    return !lists_labelled_images(file) || folded_name(file).find("submission") != std::string::npos;
  });
  if (tables.empty()) return std::nullopt;
  if (tables.size() > 1) throw several_choices(data, "image list", tables);
  return Layout{.flags = {"--data", tables.front()},
                .reason = fmt::format("'{}' lists images and their labels", tables.front().string()),
                .is_fallback = tables.front() != data};
}

}  // namespace

const ImageReader kImageTable{recognise_table, is_table, read_image_table};

}  // namespace candor::classify
