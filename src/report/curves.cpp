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
constexpr size_t kMostScoresDrawn = 4;

Line training_line(const Trace& trace) {
  const Series series = trace.means();
  const size_t reach = series.size() / kStepsPerReach;
  const auto steps = static_cast<double>(((2 * reach) + 1) * trace.stretch_steps());
  return {"training", reach == 0 ? "training" : fmt::format("training, mean of {} steps", count_text(steps)),
          smoothed(series, reach, kMostPoints)};
}

Chart training_loss(const Run& run) {
  const Series loss = run.training("loss").extremes();
  Chart chart{.title = "training loss", .is_loss = true};
  if (loss.size() >= kStepsPerReach) chart.lines.push_back({"raw", "each step", thinned(loss, kMostPoints)});
  chart.lines.push_back(training_line(run.training("loss")));
  return chart;
}

bool names_a_loss(std::string_view score) {
  return score.find("loss") != std::string_view::npos || score == "perplexity";
}

std::string title_of(const std::string& score) { return score == "loss" ? "validation loss" : label(score); }

// The loss and the run's metric. If those are one, the others say more.
std::vector<std::string> scores_to_draw(const Run& run) {
  if (run.summary.metric != "loss") return {"loss", run.summary.metric};
  std::vector<std::string> names = {"loss"};
  for (const auto& [name, series] : run.history.validation) {
    if (name != "loss" && names.size() < kMostScoresDrawn) names.push_back(name);
  }
  return names;
}

Chart validation(const std::string& name, const Run& run) {
  Chart chart{.title = title_of(name), .is_loss = names_a_loss(name)};
  const Series& scores = run.validation(name);
  if (name != "loss" || !scores.empty()) chart.lines.push_back(training_line(run.training(name)));
  chart.lines.push_back({"validation", "validation", thinned(scores, kMostPoints)});
  chart.baseline = number_named(run.summary.baseline, name);
  if (name == run.summary.metric && !scores.empty()) chart.best_step = run.summary.best_step;
  return chart;
}

Series rates_of(const Run& run) { return thinned(run.training("lr").extremes(), kMostPoints); }

Section section_of_charts(std::vector<Chart> charts, double last_step) {
  std::string figures;
  for (Chart& chart : charts) {
    chart.last_step = last_step;
    figures += figure_of(chart);
  }
  return {"Curves", figures.empty() ? "<p class=\"quiet\">No steps were recorded.</p>\n" : wrapped("charts", figures)};
}

}  // namespace

std::string run_style(size_t index) { return fmt::format("tone{}", index % 8) + (index % 16 < 8 ? "" : " dashed"); }

Section curves_section(const Run& run) {
  std::vector<Chart> charts{training_loss(run)};
  for (const std::string& name : scores_to_draw(run)) charts.push_back(validation(name, run));
  charts.push_back({.title = "learning rate", .lines = {{"training", "", rates_of(run)}}, .from_zero = true});
  Section section = section_of_charts(std::move(charts), run.last_step());
  if (run.history.ends_mid_line) section.remark = "The last line of metrics.jsonl is cut short, and left out.";
  return section;
}

Section compared_curves_section(std::span<const Run> runs) {
  const auto chart_of = [&](const std::string& title, const auto& points_of) {
    Chart chart{.title = title, .is_loss = names_a_loss(title)};
    for (size_t i = 0; i < runs.size(); ++i)
      chart.lines.push_back({run_style(i), escaped(runs[i].name), points_of(runs[i])});
    return chart;
  };
  std::vector charts{
      chart_of("training loss", [](const Run& run) { return training_line(run.training("loss")).points; })};
  std::vector<std::string> drawn;
  double last_step = 0;
  for (const Run& first : runs) {
    last_step = std::max(last_step, first.last_step());
    for (const std::string& name : scores_to_draw(first)) {
      if (std::ranges::count(drawn, name) > 0) continue;
      drawn.push_back(name);
      charts.push_back(
          chart_of(title_of(name), [&](const Run& run) { return thinned(run.validation(name), kMostPoints); }));
      const auto baseline = number_named(first.summary.baseline, name);
      const auto shares_it = [&](const Run& run) { return number_named(run.summary.baseline, name) == baseline; };
      if (std::ranges::all_of(runs, shares_it)) charts.back().baseline = baseline;
    }
  }
  charts.push_back(chart_of("learning rate", rates_of));
  charts.back().from_zero = true;
  return section_of_charts(std::move(charts), last_step);
}

}  // namespace candor::report
