#include "guard/retention.h"

#include <ATen/SequenceNumber.h>
#include <fmt/format.h>

#include <deque>

#include "guard/graph.h"

namespace candor::guard {
namespace {

constexpr size_t kGraphsKept = 16;
constexpr int64_t kMostIterationsWithoutBackward = 512;

struct Sampled {
  WeakNode node;
  RecordId record = 0;
  Site site;
};

struct Retention {
  std::deque<Sampled> graphs;  // of the latest iterations in a row
  bool wants_sample = false;
  uint64_t first_sequence = 0;
  std::optional<Diagnosis> suspicion;
  RecordId last_backward = 0;
  int64_t iterations_suspected = 0;
  bool is_reported = false;
};

// The operation that joins one iteration's graph to the next one's, such as `total += loss`.
const Record* joining_record(RecordId iteration_start, RecordId previous_start) {
  return tape().find_latest([&](const Record& record) {
    return record.id >= iteration_start && record.is_in_graph() &&
           std::ranges::any_of(record.inputs, [&](const Operand& input) {
             const Record* maker = tape().find(input.writer);
             return input.requires_grad && maker != nullptr && maker->is_in_graph() && maker->id >= previous_start &&
                    maker->id < iteration_start;
           });
  });
}

Diagnosis describe_retention(const std::deque<Sampled>& graphs) {
  const Record* join = joining_record(graphs.back().record, graphs[graphs.size() - 2].record);
  const Record* last = tape().find_latest(
      [](const Record& record) { return record.is_in_graph() && !record.operation->mentions("_like"); });
  return {.finding = {.code = Code::MemoryGrowth,
                      .message = fmt::format("memory grows with every step: the graphs of the last {} are all alive",
                                             graphs.size()),
                      .cause = join != nullptr ? "this line joins each step's graph to that of the step before"
                                               : "the program keeps a tensor of each step that was not detached",
                      .fix = "keep loss.item() or tensor.detach(), and evaluate under torch.no_grad()"},
          .site = join != nullptr   ? join->site
                  : last != nullptr ? last->site
                                    : graphs.back().site};
}

}  // namespace

void begin_iteration() {
  auto& retention = lasting<Retention>();
  if (retention.is_reported) return;
  retention.wants_sample = true;
  retention.first_sequence = at::sequence_number::peek();
  if (retention.suspicion) {
    if (++retention.iterations_suspected == kMostIterationsWithoutBackward) report_retention();
    return;
  }
  if (retention.graphs.size() > kGraphsKept) retention.graphs.pop_front();
  const auto is_alive = [](const Sampled& graph) { return graph.node.is_alive(); };
  if (retention.graphs.size() < kGraphsKept || !std::ranges::all_of(retention.graphs, is_alive)) return;
  retention.suspicion = describe_retention(retention.graphs);
  retention.iterations_suspected = 0;
}

void sample_graph(const Call& call, const Record& record) {
  auto& retention = lasting<Retention>();
  if (!retention.wants_sample || retention.suspicion || !record.has_grad_mode) return;
  for_each_tensor(call.arguments, [&](const at::Tensor& input) {
    auto node = retention.wants_sample ? node_of(input) : std::nullopt;
    if (!node || node->sequence < retention.first_sequence) return;
    retention.graphs.push_back({std::move(*node), record.id, record.site});
    retention.wants_sample = false;
  });
}

void check_retention(const at::Tensor& root, bool fills_gradients) {
  auto& retention = lasting<Retention>();
  const RecordId previous_backward = retention.last_backward;
  if (fills_gradients) retention.last_backward = tape().last();
  if (!retention.suspicion) return;
  const bool is_one_step = previous_backward < retention.graphs.front().record &&
                           std::ranges::count(graph_of(root).nodes, retention.graphs.front().node.address) > 0;
  if (!is_one_step && !fills_gradients) return;  // an inner step of meta-learning, or a penalty on a gradient
  if (!is_one_step) report_retention();
  retention.graphs.clear();
  retention.suspicion.reset();
}

void report_retention() {
  auto& retention = lasting<Retention>();
  if (!retention.suspicion) return;
  retention.is_reported = true;
  warn(*std::exchange(retention.suspicion, std::nullopt));
}

}  // namespace candor::guard
