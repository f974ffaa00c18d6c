#include "rows.h"

#include <fmt/ranges.h>

#include <cmath>

#include "diag/phrases.h"
#include "formats/csv.h"
#include "formats/digest.h"
#include "formats/numbers.h"

namespace table {
namespace {

using namespace candor;

size_t position_of(const std::string& column, const CsvRow& header) {
  std::vector<std::string> names;
  for (const Sourced<std::string>& cell : header) names.push_back(cell.value);
  if (std::ranges::count(names, column) == 1) return std::ranges::find(names, column) - names.begin();
  throw Fault({.code = Code::FileMalformed,
               .where = header.front().origin,
               .message = fmt::format("one column must be named '{}', but they are {}", column, quoted_list(names)),
               .fix = "name each column once in the first line; --label says which has the classes"});
}

Fault bad_cell(const Sourced<std::string>& cell, std::string message, std::string fix) {
  return Fault(
      {.code = Code::SampleUnreadable, .where = cell.origin, .message = std::move(message), .fix = std::move(fix)});
}

Row read_row(const CsvRow& cells, const CsvRow& header, std::span<const size_t> columns, std::optional<size_t> label) {
  if (cells.size() != header.size()) {
    throw bad_cell(
        cells.back(),
        fmt::format("the row has {}, and the first line {}", counted(std::ssize(cells), "cell"), header.size()),
        "give it one for each column");
  }
  const std::string name = fmt::format("line {}", cells.front().origin.line);
  Row row{{.name = name, .origin = cells.front().origin.with_sample(name)}};
  for (const size_t i : columns) {
    if (std::isfinite(row.values.emplace_back(number_from<float>(cells[i].value).value_or(NAN)))) continue;
    throw bad_cell(cells[i],
                   fmt::format("'{}' in the column '{}' is not a finite number", cells[i].value, header[i].value),
                   "write a number such as 1.5");
  }
  row.digest = Digest().add(fmt::format("{}", row.values)).hex();
  if (label) row.label = cells[*label];
  if (label && row.label.value.empty()) throw bad_cell(row.label, "the row has no class", "fill it in");
  return row;
}

}  // namespace

std::vector<Row> read_rows(const Path& path, const std::string& label_column, std::vector<std::string>& columns,
                           bool skip_bad, Findings& findings) {
  const TextFile file = TextFile::read(path);
  CsvReader reader(file);
  const CsvRow header = reader.next().value_or(CsvRow());
  std::optional<CsvRow> cells = reader.next();
  if (columns.empty()) {
    for (const Sourced<std::string>& name : header) columns.push_back(name.value);
    std::erase(columns, label_column);
  }
  if (!cells || columns.empty()) {
    throw Fault({.code = Code::NoSamples,
                 .where = {.file = file.name()},
                 .message = "the file has no rows of numbers",
                 .fix = "name the columns in the first line, and put a row on each further one"});
  }

  std::vector<size_t> positions(columns.size());
  std::ranges::transform(columns, positions.begin(), [&](const auto& column) { return position_of(column, header); });
  const auto label = label_column.empty() ? std::nullopt : std::optional(position_of(label_column, header));
  std::vector<Row> rows;
  for (; cells; cells = reader.next()) {
    try {
      rows.push_back(read_row(*cells, header, positions, label));
    } catch (const Fault& fault) {  // it carries on, so that one run shows every fault
      findings.add(skippable(fault.finding(), skip_bad));
    }
  }
  return rows;
}

}  // namespace table
