#pragma once

#include <string>
#include <vector>

#include "diag/finding.h"
#include "formats/files.h"

namespace table {

struct Row {
  candor::Origin origin;
  std::vector<float> values;
  candor::Sourced<std::string> label;
};

struct Table {
  std::vector<std::string> columns;  // of the values
  std::vector<Row> rows;
};

struct Reading {
  std::string label_column;          // if empty, no label is read
  std::vector<std::string> columns;  // if empty, all but the label's
  bool skip_bad = false;
};

// The first line names the columns. A row at fault gets a finding, and is left out.
// Throws Fault if the file can't be read, lacks a column or has no rows.
Table read_table(const candor::Path& path, const Reading& reading, candor::Findings& findings);

}  // namespace table
