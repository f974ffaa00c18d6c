#include "cli/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diag/phrases.h"
#include "diag/render.h"
#include "formats/json.h"

namespace candor::cli {
namespace {

std::string row(std::string_view label, std::string_view text) { return fmt::format("{:<8} {}\n", label, text); }

// The outer layers, where they change the shape. --json has them all.
std::string shape_rows(const Json& shapes) {
  std::string text;
  Json shown;
  for (const auto& [layer, shape] : shapes.items()) {
    if (shape == shown || shape.size() < 2 || std::ranges::count(layer, '.') > 1) continue;
    text += row(text.empty() ? "shapes" : "",
                fmt::format("{:<22} {}", layer, shape_text(shape.get<std::vector<int64_t>>())));
    shown = shape;
  }
  return text;
}

std::string memory_text(const Json& memory) {
  const std::string limit = bytes_text(memory.at("limit_bytes"));
  const std::string peak = bytes_text(memory.at("peak_bytes"));
  if (!memory.contains("device_peak_bytes")) return fmt::format("{} at the peak, of {}", peak, limit);
  return fmt::format("{} of the GPU's {} at the peak, and {} of the host's", bytes_text(memory.at("device_peak_bytes")),
                     limit, peak);
}

}  // namespace

std::string describe_check(const Json& result) {
  std::string text;
  if (result.contains("data")) {
    std::vector<std::string> counts;
    for (const auto& [name, count] : result.at("data").items())
      counts.push_back(fmt::format("{} {}", count.get<int64_t>(), name));
    text += row("data", fmt::format("{}", fmt::join(counts, ", ")));
  }
  if (result.contains("parameters")) {
    text += row("model", fmt::format("{}, {:.2f} million parameters", result.value("model", ""),
                                     result.at("parameters").get<double>() / 1e6));
  }
  if (result.contains("shapes")) text += shape_rows(result.at("shapes"));
  if (result.contains("kernels_verified")) {
    const Json& device = result.at("device");
    text += row("kernels", fmt::format("{} verified on {} in {}, with {}", result.at("kernels_verified").get<int64_t>(),
                                       device.at("name").get<std::string>(), device.at("precision").get<std::string>(),
                                       counted(device.at("threads"), "thread")));
  }
  if (result.contains("memory")) text += row("memory", memory_text(result.at("memory")));
  if (result.contains("time")) {
    const Json& time = result.at("time");
    text += row("time", fmt::format("about {} for {} in {}, at {} a step", duration_text(time.at("total_seconds")),
                                    counted(time.at("steps"), "step"), counted(time.at("epochs"), "epoch"),
                                    duration_text(time.at("step_seconds"))));
  }
  return text;
}

std::string describe_classes(const Json& result) {
  std::string text;
  for (const Json& entry : result.value("by_class", Json::array())) {
    std::string heading;
    std::string line;
    for (const auto& [column, value] : entry.items()) {
      if (column == "name") continue;
      heading += fmt::format("{:>10}", column);
      line += fmt::format("{:>10}", value.is_number_float() ? fmt::format("{:.3f}", value.get<double>())
                                    : value.is_null()       ? "-"
                                                            : json_text(value));
    }
    if (text.empty()) text = heading + "  class\n";
    text += fmt::format("{}  {}\n", line, printable(entry.at("name").get<std::string>()));
  }
  return text;
}

}  // namespace candor::cli
