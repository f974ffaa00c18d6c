#include <fmt/format.h>

#include <algorithm>

#include "report/axis.h"
#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr size_t kMostPoints = 600;
constexpr size_t kStepsPerReach = 60;  // so the moving average spans a thirtieth of the run
constexpr size_t kMostScoresDrawn = 4;
constexpr double kWidth = 480;
constexpr double kHeight = 240;
constexpr double kLeft = 52;
constexpr double kRight = kWidth - 16;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 24;
constexpr size_t kMostDots = 40;
constexpr double kWidestLinearRatio = 30;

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
  double last_step = 0;  // the end of the x axis, which all charts of a page share
  bool from_zero = false;
  bool is_loss = false;  // a loss with a wide range gets a log scale
};

struct Frame {
  Axis steps;
  Axis values;

  [[nodiscard]] double x(double step) const { return kLeft + steps.position(step) * (kRight - kLeft); }
  [[nodiscard]] double y(double value) const { return kBottom - values.position(value) * (kBottom - kTop); }
};

std::string rule(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style, x1, y1, x2, y2);
}

std::string grid(const Frame& frame) {
  std::string svg;
  for (const Axis::Tick& tick : frame.values.ticks()) {
    const double y = kBottom - tick.position * (kBottom - kTop);
    svg += rule("grid", kLeft, y, kRight, y);
    svg += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", kLeft - 8, y + 4, tick.text);
  }
  for (const Axis::Tick& tick : frame.steps.ticks()) {
    const double x = kLeft + tick.position * (kRight - kLeft);
    svg += rule("grid", x, kBottom, x, kBottom + 4);
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x, kBottom + 18, tick.text);
  }
  return svg;
}

std::string drawn(const Line& line, const Frame& frame) {
  std::string corners;
  std::string dots;
  for (const auto [step, value] : line.points) {
    corners += fmt::format("{:.1f},{:.1f} ", frame.x(step), frame.y(value));
    if (line.points.size() > kMostDots) continue;
    dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>step {}: {}</title></circle>)", frame.x(step),
                        frame.y(value), count_text(step), score_text(value));
  }
  return fmt::format(R"(<g class="{}"><polyline points="{}"/>{}</g>)", line.style, corners, dots);
}

// Returns a <figure> with inline SVG, or "" if no line has a point.
std::string figure_of(const Chart& chart) {
  std::vector<double> steps{chart.last_step, chart.best_step.value_or(0)};
  std::vector<double> values;
  for (const Line& line : chart.lines) {
    for (const Point& point : line.points) {
      steps.push_back(point.step);
      values.push_back(point.value);
    }
  }
  if (values.empty()) return {};
  if (chart.baseline) values.push_back(*chart.baseline);
  if (chart.from_zero) values.push_back(0);
  const auto [first, last] = std::ranges::minmax(steps);
  const auto [low, high] = std::ranges::minmax(values);
  const bool is_logarithmic = chart.is_loss && low > 0 && high > low * kWidestLinearRatio;
  const Frame frame{Axis::of_steps(first, last),
                    is_logarithmic ? Axis::logarithmic(low, high) : Axis::linear(low, high)};

  std::string svg = grid(frame);
  std::string keys;
  for (const Line& line : chart.lines) {
    if (line.points.empty()) continue;
    svg += drawn(line, frame);
    keys += key(line.style, line.legend);
  }
  if (chart.baseline) {
    svg += rule("baseline", kLeft, frame.y(*chart.baseline), kRight, frame.y(*chart.baseline));
    keys += key("baseline", "baseline " + score_text(*chart.baseline));
  }
  if (chart.best_step) {
    svg += rule("best", frame.x(*chart.best_step), kTop, frame.x(*chart.best_step), kBottom);
    keys += key("best", "best, step " + count_text(*chart.best_step));
  }
  return fmt::format(R"(<figure class="card"><figcaption>{0} <small>by step{1}</small></figcaption>)"
                     R"(<svg viewBox="0 0 {2} {3}" role="img" aria-label="{0} by step">{4}</svg>)"
                     R"(<p class="keys">{5}</p></figure>)"
                     "\n",
                     chart.title, is_logarithmic ? ", log scale" : "", kWidth, kHeight, svg, keys);
}

Line training_line(const Trace& trace) {
  const Series series = trace.means();
  const size_t reach = series.size() / kStepsPerReach;
  const auto steps = static_cast<double>(((2 * reach) + 1) * trace.bucket_steps());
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

// Returns the loss and the run's metric. If the metric is the loss, other validation metrics are added.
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
