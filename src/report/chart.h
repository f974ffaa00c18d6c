#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/record.h"

namespace candor::report {

struct Line {
  std::string style;   // a class in report.css
  std::string legend;  // HTML; empty for none
  Series points;
};

struct Chart {
  std::string title;  // HTML
  std::vector<Line> lines;
  std::optional<double> baseline;
  std::optional<double> best_step;
  double last_step = 0;  // shared, so that the charts of a page line up
  bool from_zero = false;
  bool is_loss = false;  // then a wide range is drawn logarithmically
};

// A <figure> with inline SVG, or nothing if no line has a point.
std::string figure_of(const Chart& chart);

}  // namespace candor::report
