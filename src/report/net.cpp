// The net as a graph, a layer a row. A line runs down a lane of its own from each layer to those that read it.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diag/phrases.h"
#include "report/html.h"
#include "report/sections.h"

namespace candor::report {
namespace {

constexpr size_t kRowHeight = 26;  // as in report.css
constexpr size_t kLaneWidth = 14;

struct Node {
  std::vector<size_t> sources;
  size_t last_reader = 0;
  size_t lane = 0;
};

std::vector<Node> lay_out(const std::vector<RecordedLayer>& layers) {
  std::vector<Node> nodes(layers.size());
  std::map<std::string, size_t> writers;
  for (size_t row = 0; row < layers.size(); ++row) {
    nodes[row].last_reader = row;
    for (const std::string& bottom : layers[row].bottoms) {
      const auto writer = writers.find(bottom);
      if (writer == writers.end()) continue;
      nodes[row].sources.push_back(writer->second);
      nodes[writer->second].last_reader = row;
    }
    for (const std::string& top : layers[row].tops) writers[top] = row;
  }
  std::vector<size_t> taken_until;
  for (size_t row = 0; row < nodes.size(); ++row) {
    nodes[row].lane = std::ranges::find_if(taken_until, [&](size_t end) { return end <= row; }) - taken_until.begin();
    taken_until.resize(std::max(taken_until.size(), nodes[row].lane + 1));
    taken_until[nodes[row].lane] = nodes[row].last_reader;
  }
  return nodes;
}

std::string graph_of(const std::vector<RecordedLayer>& layers) {
  const std::vector<Node> nodes = lay_out(layers);
  const auto x = [&](size_t row) { return (nodes[row].lane * kLaneWidth) + (kLaneWidth / 2); };
  const auto y = [](size_t row) { return (row * kRowHeight) + (kRowHeight * 3 / 2); };
  std::string lines;
  std::string dots;
  for (size_t row = 0; row < nodes.size(); ++row) {
    for (const size_t source : nodes[row].sources) {
      lines += fmt::format(R"(<path d="M{0} {1}V{2}Q{0} {4} {3} {4}"/>)", x(source), y(source),
                           y(row) - (kRowHeight / 2), x(row), y(row));
    }
    dots += fmt::format(R"(<circle class="{}" cx="{}" cy="{}" r="4"/>)",
                        layers[row].parameters > 0 ? "training" : "baseline", x(row), y(row));
  }
  const size_t lanes = std::ranges::max(nodes, {}, &Node::lane).lane + 1;
  return fmt::format(R"(<svg role="img" aria-label="how the layers connect" style="width:{}px" height="{}">{}{}</svg>)",
                     lanes * kLaneWidth, (nodes.size() + 1) * kRowHeight, lines, dots);
}

}  // namespace

std::string net_section(const Summary& summary) {
  if (summary.layers.empty()) return {};
  std::string html = R"(<div class="card scrolls net">)" + graph_of(summary.layers) +
                     "\n<table><thead><tr><th>layer</th><th>type</th><th>output</th><th>parameters</th><th>memory</th>"
                     "</tr></thead><tbody>\n";
  for (const RecordedLayer& layer : summary.layers) {
    const bool has_bytes = layer.bytes > 0 && layer.bytes < 0x1p63;
    html += fmt::format(R"(<tr><th scope="row">{}</th><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>)"
                        "\n",
                        escaped(layer.name), escaped(layer.type), escaped(layer.shape),
                        layer.parameters > 0 ? count_text(layer.parameters) : "",
                        has_bytes ? bytes_text(static_cast<int64_t>(layer.bytes)) : "");
  }
  return section("The net", html + "</tbody></table></div>\n");
}

}  // namespace candor::report
