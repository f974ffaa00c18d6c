#include <fmt/format.h>

#include <algorithm>

#include "report/chart.h"
#include "report/html.h"
#include "report/sections.h"
#include "report/thinning.h"

namespace candor::report {
namespace {

constexpr size_t kMostPoints = 600;
constexpr size_t kStepsPerReach = 60;  // so a mean spans a thirtieth of the run

const Series& series_named(const std::map<std::string, Series>& curves, const char* name) {
  static const Series kEmpty;
  const auto found = curves.find(name);
  return found == curves.end() ? kEmpty : found->second;
}

double last_step_of(const History& history) {
  double last = 0;
  for (const auto* curves : {&history.training, &history.validation}) {
    for (const auto& [name, series] : *curves) last = std::max(last, series.back().step);
  }
  return last;
}

Line training_line(const Series& series) {
  const size_t reach = series.size() / kStepsPerReach;
  return {"training", reach == 0 ? "training" : fmt::format("training, mean of {} steps", count_text(2 * reach + 1)),
          smoothed(series, reach, kMostPoints)};
}

Chart training_loss(const History& history) {
  const Series& loss = series_named(history.training, "loss");
  Chart chart{.title = "training loss"};
  if (loss.size() >= kStepsPerReach) chart.lines.push_back({"raw", "each step", thinned(loss, kMostPoints)});
  chart.lines.push_back(training_line(loss));
  return chart;
}

Chart validation(const std::string& name, const Summary& summary, const History& history) {
  Chart chart{.title = name == "loss" ? "validation loss" : label(name)};
  const Series& scores = series_named(history.validation, name.c_str());
  if (name != "loss") chart.lines.push_back(training_line(series_named(history.training, name.c_str())));
  chart.lines.push_back({"validation", "validation", thinned(scores, kMostPoints)});
  chart.baseline = number_named(summary.baseline, name);
  if (name == summary.metric && !scores.empty()) chart.best_step = summary.best_step;
  return chart;
}

Chart learning_rate(const History& history) {
  return {.title = "learning rate",
          .lines = {{"training", "", thinned(series_named(history.training, "lr"), kMostPoints)}},
          .from_zero = true};
}

}  // namespace

std::string curves_section(const Summary& summary, const History& history) {
  std::vector<Chart> charts{training_loss(history), validation("loss", summary, history)};
  if (summary.metric != "loss") charts.push_back(validation(summary.metric, summary, history));
  charts.push_back(learning_rate(history));

  std::string figures;
  for (Chart& chart : charts) {
    chart.last_step = last_step_of(history);
    figures += figure_of(chart);
  }
  std::string body = figures.empty() ? "<p class=\"quiet\">No steps were recorded.</p>\n"
                                     : "<div class=\"charts\">\n" + figures + "</div>\n";
  if (history.ends_mid_line)
    body += "<p class=\"quiet\">The last line of metrics.jsonl is cut short, and left out.</p>\n";
  return section("Curves", body);
}

}  // namespace candor::report
