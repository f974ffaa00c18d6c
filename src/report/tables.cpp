#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diag/phrases.h"
#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr std::string_view kNoValue = "&#8211;";

std::string tile(std::string_view name, std::string_view value, std::string_view remark = "", bool is_main = false) {
  return fmt::format("<div class=\"card tile{}\"><span>{}</span><b>{}</b><span>{}</span></div>\n",
                     is_main ? " main" : "", name, value, remark);
}

std::string tiles(const std::string& html) { return html.empty() ? "" : "<div class=\"tiles\">\n" + html + "</div>\n"; }

std::string metric_tile(const std::string& name, const Summary& summary) {
  const auto score = number_named(summary.metrics, name);
  const auto baseline = number_named(summary.baseline, name);
  if (!score && !baseline) return {};
  return tile(label(name), score ? score_text(*score) : kNoValue, baseline ? "baseline " + score_text(*baseline) : "",
              name == summary.metric);
}

struct Column {
  std::string name;
  double full_bar = 1;
  bool is_count = true;
};

// Whole numbers are counts, unless they are all 0 or 1 or belong to one of the run's metrics.
std::vector<Column> columns_of(const Summary& summary) {
  std::vector<Column> columns;
  for (const ClassScores& row : summary.by_class) {
    for (const auto& [name, value] : row.scores) {
      auto column = std::ranges::find(columns, name, &Column::name);
      if (column == columns.end()) column = columns.insert(column, {name});
      column->full_bar = std::max(column->full_bar, value);
      column->is_count = column->is_count && value == std::trunc(value);
    }
  }
  for (Column& column : columns) {
    const bool is_score = column.full_bar == 1 || number_named(summary.metrics, column.name).has_value();
    column.is_count = column.name == "samples" || (column.is_count && !is_score);
  }
  return columns;
}

std::string cell(const Column& column, std::optional<double> value) {
  if (!value || column.is_count) return fmt::format("<td>{}</td>", value ? count_text(*value) : kNoValue);
  return fmt::format(R"(<td><span class="bar"><i style="width:{:.1f}%"></i></span>{}</td>)",
                     std::max(*value, 0.0) / column.full_bar * 100, score_text(*value));
}

}  // namespace

std::string results_section(const Summary& summary) {
  std::string html = metric_tile(summary.metric, summary);
  for (const auto& [name, value] : summary.metrics) {
    if (name != summary.metric) html += metric_tile(name, summary);
  }
  if (summary.steps) {
    html +=
        tile("steps", count_text(*summary.steps), summary.best_step ? "best at " + count_text(*summary.best_step) : "");
  }
  if (const auto speed = summary.samples_per_second) {
    html += tile("speed", *speed < 1000 ? fmt::format("{:.3g}", *speed) : count_text(std::round(*speed)), "samples/s");
  }
  if (const auto bytes = summary.peak_bytes; bytes && *bytes >= 0 && *bytes < 0x1p63) {
    html += tile("memory", bytes_text(static_cast<int64_t>(*bytes)), "predicted peak");
  }
  return section("Results", tiles(html));
}

std::string classes_section(const Summary& summary) {
  if (summary.by_class.empty()) return {};
  const std::vector<Column> columns = columns_of(summary);
  std::string html = R"(<div class="card scrolls"><table><thead><tr><th>class</th>)";
  for (const Column& column : columns) html += "<th>" + label(column.name) + "</th>";
  html += "</tr></thead><tbody>\n";
  for (const ClassScores& row : summary.by_class) {
    html += R"(<tr><th scope="row">)" + escaped(row.name) + "</th>";
    for (const Column& column : columns) html += cell(column, number_named(row.scores, column.name));
    html += "</tr>\n";
  }
  return section("Scores by class", html + "</tbody></table></div>\n");
}

std::string data_section(const Summary& summary) {
  std::string html;
  for (const auto& [name, count] : summary.data) html += tile(label(name), count_text(count));
  return section("Data", tiles(html));
}

std::string settings_section(const Summary& summary) {
  std::string html;
  for (const auto& [name, value] : summary.settings) {
    html +=
        fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", escaped(name), value.empty() ? kNoValue : escaped(value));
  }
  return section("Settings", html.empty() ? "" : "<dl class=\"card settings\">\n" + html + "</dl>\n");
}

}  // namespace candor::report
