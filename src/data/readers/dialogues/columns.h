#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"

namespace candor::generate {

struct Row {
  std::vector<std::string> cells;
  int line = 0;
};

// The columns of a table that hold the prompt and the reply.
struct Columns {
  std::vector<size_t> prompt = {0};  // their cells are joined in this order
  std::vector<size_t> reply = {1};
  std::vector<std::string> header;
  size_t width = 2;            // a row with more cells has a stray separator
  bool are_corrected = false;  // see Job::has_corrected_samples
};

// Returns the column names that mark a row as the header.
std::vector<std::string_view> column_names();

// Chooses by `asked`, which is the value of --columns, or else by the header, or else by what the cells hold.
// It removes the header and any titles above it from `rows`, and reports each column that is not used.
// Throws Fault: flag-conflict or usage.
Columns choose_columns(const std::string& file, std::vector<Row>& rows,
                       const std::optional<Sourced<std::string>>& asked, Findings& findings);

}  // namespace candor::generate
