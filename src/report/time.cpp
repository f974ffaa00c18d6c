// The section that shows how the run's time was spent.
#include <fmt/format.h>

#include <algorithm>

#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr size_t kMostLayersTimed = 12;

// Renders a stacked bar with a legend below it.
std::string parts_of(std::string_view title, const Numbers& seconds) {
  double total = 0;
  for (const auto& [name, own] : seconds) total += std::max(own, 0.0);
  if (time_text(total).empty() || total == 0) return {};
  std::string parts;
  std::string keys;
  for (size_t index = 0; const auto& [name, own] : seconds) {
    const std::string style = run_style(index++);
    if (own <= 0) continue;
    parts +=
        fmt::format(R"(<i class="{}" style="flex:{:.1f}" title="{}"></i>)", style, 1e3 * own / total, escaped(name));
    keys +=
        key("swatch " + style, fmt::format("{} <b>{}</b> {}", escaped(name), share_text(own / total), time_text(own)));
  }
  return fmt::format(R"(<figure class="card"><figcaption>{} <small>{}</small></figcaption><div class="stack">{}</div>)"
                     "<p class=\"keys\">{}</p></figure>\n",
                     title, time_text(total), parts, keys);
}

Numbers expected_parts(const Numbers& time) {
  const auto of = [&](const char* name) { return number_named(time, name).value_or(0); };
  const double steps = of("step_seconds") * of("steps");
  const double rest = of("total_seconds") - steps;
  return {{"steps", steps}, {"validation", rest > steps * 1e-9 ? rest : 0}};
}

std::string profile_of(const Summary& summary) {
  std::vector<LayerSeconds> layers = summary.layer_seconds;
  if (layers.empty()) return {};
  Numbers parts = {{"forward", 0}, {"backward", 0}};
  for (const LayerSeconds& layer : layers) {
    parts[0].second += layer.forward;
    parts[1].second += layer.backward;
  }
  parts.insert(parts.end(), summary.profile.begin(), summary.profile.end());
  std::ranges::stable_sort(layers, std::greater(), [](const auto& layer) { return layer.forward + layer.backward; });
  layers.resize(std::min(layers.size(), kMostLayersTimed));
  double most = 0;
  for (const LayerSeconds& layer : layers) most = std::max({most, layer.forward, layer.backward});
  std::string html =
      "<table><thead><tr><th>the slowest layers</th><th>forward</th><th>backward</th></tr></thead><tbody>\n";
  for (const auto& [name, forward, backward] : layers) {
    html += fmt::format("<tr><th scope=\"row\">{}</th>{}{}</tr>\n", escaped(name),
                        bar_cell(forward / most, run_style(0), time_text(forward)),
                        bar_cell(backward / most, run_style(1), time_text(backward)));
  }
  return parts_of("One step", parts) + wrapped("card scrolls", html + "</tbody></table>");
}

}  // namespace

Section time_section(const Run& run) {
  Numbers spent = run.exhibits.seconds;
  std::ranges::stable_sort(spent, std::greater(), &Numbers::value_type::second);
  const std::string whole = spent.empty() ? parts_of("Expected", expected_parts(run.summary.expected_time))
                                          : parts_of(run.summary.state == kRunning ? "So far" : "The run", spent);
  return {"Time", whole + profile_of(run.summary),
          run.summary.layer_seconds.empty() ? "With <code>--profile</code>, each layer is timed too." : ""};
}

}  // namespace candor::report
