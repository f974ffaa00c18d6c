#pragma once

#include "data/sample.h"
#include "diag/finding.h"
#include "formats/files.h"

namespace table {

struct Row : candor::Sample {
  std::vector<float> values;
  candor::Sourced<std::string> label;
};

// Reads a CSV file whose first line names the columns. With an empty `label_column`, no label is read. If `columns` is
// empty, it is filled with all the others. A bad row is reported and left out.
// Throws Fault if the file can't be read, lacks a column or has no rows.
std::vector<Row> read_rows(const candor::Path& path, const std::string& label_column, std::vector<std::string>& columns,
                           bool skip_bad, candor::Findings& findings);

}  // namespace table
