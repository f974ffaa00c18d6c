#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diag/finding.h"

namespace candor::chat {

// Which columns of a table hold the prompt and the reply.

struct Row {
  std::vector<std::string> cells;
  int line = 0;
};

struct Columns {
  std::vector<size_t> prompt = {0};  // their cells are joined in this order
  std::vector<size_t> reply = {1};
  std::vector<std::string> header;
  size_t width = 2;            // a row with more cells has a stray separator
  bool are_corrected = false;  // as Job::has_corrected_samples
};

// The names by which a header is known.
std::vector<std::string_view> column_names();

// By `asked`, the value of --columns; else by the header; else by what the cells hold. It takes the header and the
// titles above it out of `rows`, and names each column that is not used. Throws Fault: flag-conflict or usage.
Columns choose_columns(const std::string& file, std::vector<Row>& rows,
                       const std::optional<Sourced<std::string>>& asked, Findings& findings);

}  // namespace candor::chat
