#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text_file.h"

namespace candor {

// Trimmed, unless the spaces are inside quotes. Rows may differ in length.
using CsvRow = std::vector<Sourced<std::string>>;

// RFC 4180, a row at a time. Cells are parted by commas, semicolons or tabs: a first line such as `sep=;` says which,
// or else the first rows do. `file` must outlive the reader.
class CsvReader {
 public:
  // The header is the first row near the top that holds two of `column_names`, and the rows above it are titles.
  // With no such row, every row is data. Names are given as column_name() returns them.
  explicit CsvReader(const TextFile& file, std::span<const std::string_view> column_names = {});
  // For cells parted by tabs, if they are quoted as spreadsheets and pandas do it. Otherwise their quotes are text.
  static std::optional<CsvReader> of_quoted_tsv(const TextFile& file);

  // Empty if there is none.
  [[nodiscard]] const CsvRow& header() const { return header_; }
  // The column with the earliest of `names`. Throws Fault: file-malformed, if two columns have that name.
  [[nodiscard]] std::optional<size_t> column(std::span<const std::string_view> names) const;
  // The next row that is not blank. Throws Fault: file-malformed, at a quote out of place.
  std::optional<CsvRow> next();

  // "Time Start" is "time_start".
  static std::string column_name(std::string_view cell);

 private:
  CsvReader(const TextFile& file, std::string_view rest, char separator);
  // Reads up to the header, if there is one, and tells how well the separator suits the first rows.
  int find_header(std::span<const std::string_view> column_names);
  Sourced<std::string> read_cell();
  Sourced<std::string> read_quoted_cell();
  void skip_padding();

  const TextFile* file_;
  std::string_view rest_;
  char separator_ = ',';
  CsvRow header_;
};

}  // namespace candor
