// Draws the model as a graph with one layer a row. A line runs down a free lane from each layer to its consumers.
#include <fmt/format.h>

#include <algorithm>
#include <map>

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

// A parameter "a.b.weight_l0" belongs to the first of the layers "a.b_l0", "a.b" and "a" that exists. A layer with no
// recorded output, such as a head that is fused with its loss, gets a new row after the previous parameter's layer.
void add_parameters(const exhibit::Exhibits& exhibits, std::vector<RecordedLayer>& layers) {
  const auto named = [&](std::string_view name) { return std::ranges::find(layers, name, &RecordedLayer::name); };
  auto next_row = layers.begin();
  for (const auto& [name, count] : exhibits.parameters) {
    const std::string own = name.substr(0, name.rfind('.'));
    const size_t suffix = name.rfind('_');
    auto owner = suffix != std::string::npos && suffix > own.size() ? named(own + name.substr(suffix)) : layers.end();
    if (owner == layers.end()) owner = named(own);
    for (std::string_view stem = own; owner == layers.end() && stem.find('.') != std::string_view::npos;) {
      stem = stem.substr(0, stem.rfind('.'));
      owner = named(stem);
    }
    if (owner == layers.end()) owner = layers.insert(next_row, {.name = own});
    owner->parameters += static_cast<double>(count);
    next_row = owner + 1;
  }
}

}  // namespace

Section net_section(const Run& run) {
  std::vector<RecordedLayer> layers = run.summary.layers;
  if (layers.empty()) return {};
  const bool is_graph = !layers.front().type.empty();
  if (!is_graph) add_parameters(run.exhibits, layers);
  const double most_bytes = std::ranges::max(layers, {}, &RecordedLayer::bytes).bytes;
  // A check that ends in errors has shapes but no parameter counts.
  const bool has_counts = std::ranges::max(layers, {}, &RecordedLayer::parameters).parameters > 0;
  std::string html = fmt::format(R"({}<table><thead><tr><th>layer</th>{}<th>output</th>{})"
                                 "<th>memory of the output</th></tr></thead><tbody>\n",
                                 is_graph ? graph_of(layers) : "", is_graph ? "<th>type</th>" : "",
                                 has_counts ? "<th>parameters</th>" : "");
  for (const RecordedLayer& layer : layers) {
    const std::string count = layer.parameters > 0 ? count_text(layer.parameters) : "";
    const std::string memory = layer.shape.empty() && layer.bytes == 0
                                   ? R"(<td><span class="figure"></span></td>)"
                                   : bar_cell(layer.bytes / most_bytes, "training", size_text(layer.bytes));
    html += fmt::format("<tr><th scope=\"row\">{}</th>{}<td>{}</td>{}{}</tr>\n", escaped(layer.name),
                        is_graph ? "<td>" + escaped(layer.type) + "</td>" : "", escaped(layer.shape),
                        has_counts ? "<td>" + count + "</td>" : "", memory);
  }
  return {"The net", wrapped("card scrolls net", html + "</tbody></table>"),
          "Each layer's output for one batch. The peak also holds the weights, the gradients and the program."};
}

}  // namespace candor::report
