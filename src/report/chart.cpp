#include "report/chart.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/axis.h"
#include "report/html.h"

namespace candor::report {
namespace {

constexpr double kWidth = 480;
constexpr double kHeight = 240;
constexpr double kLeft = 52;
constexpr double kRight = kWidth - 16;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 24;
constexpr size_t kMostDots = 40;
constexpr double kWidestLinearRatio = 30;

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

}  // namespace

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

}  // namespace candor::report
