#include "rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "diag/phrases.h"
#include "formats/csv.h"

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

float number_in(const Sourced<std::string>& cell, const std::string& column) {
  float value = 0;
  const char* end = cell.value.data() + cell.value.size();
  const auto [stop, error] = std::from_chars(cell.value.data(), end, value);
  if (error == std::errc() && stop == end && std::isfinite(value)) return value;
  throw bad_cell(cell, fmt::format("'{}' in the column '{}' is not a finite number", cell.value, column),
                 "write a number such as 1.5");
}

// `places` are the positions of the values in `header`, and then that of the label if there is one.
Row read_row(const CsvRow& cells, const CsvRow& header, std::span<const size_t> places, size_t value_count) {
  if (cells.size() != header.size()) {
    throw bad_cell(
        cells.back(),
        fmt::format("the row has {}, and the first line {}", counted(std::ssize(cells), "cell"), header.size()),
        "give it one for each column");
  }
  Row row{.origin = cells.front().origin.with_sample(fmt::format("line {}", cells.front().origin.line))};
  for (const size_t place : places.first(value_count))
    row.values.push_back(number_in(cells[place], header[place].value));
  if (places.size() == value_count) return row;
  row.label = cells[places.back()];
  if (row.label.value.empty()) throw bad_cell(row.label, "the row has no class", "fill it in");
  return row;
}

}  // namespace

Table read_table(const Path& path, const Reading& reading, Findings& findings) {
  const TextFile file = TextFile::read(path);
  CsvReader reader(file);
  const CsvRow header = reader.next().value_or(CsvRow());
  std::optional<CsvRow> cells = reader.next();
  Table table{.columns = reading.columns};
  for (const Sourced<std::string>& name : header) {
    if (reading.columns.empty() && name.value != reading.label_column) table.columns.push_back(name.value);
  }
  if (!cells || table.columns.empty()) {
    throw Fault({.code = Code::NoSamples,
                 .where = {.file = file.name()},
                 .message = "the file has no rows of numbers",
                 .fix = "name the columns in the first line, and put a row on each further one"});
  }

  std::vector<size_t> places;
  places.reserve(table.columns.size() + 1);
  for (const std::string& column : table.columns) places.push_back(position_of(column, header));
  if (!reading.label_column.empty()) places.push_back(position_of(reading.label_column, header));
  for (; cells; cells = reader.next()) {
    try {
      table.rows.push_back(read_row(*cells, header, places, table.columns.size()));
    } catch (const Fault& fault) {  // carries on, so that one run shows every fault
      findings.add(skippable(fault.finding(), reading.skip_bad));
    }
  }
  return table;
}

}  // namespace table
