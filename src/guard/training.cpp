#include "guard/training.h"

#include <ATen/SequenceNumber.h>

#include <map>
#include <set>

#include "guard/births.h"
#include "guard/deferred.h"
#include "guard/graph.h"
#include "guard/learning.h"
#include "guard/optimizer_log.h"
#include "guard/retention.h"
#include "guard/review.h"
#include "guard/settings.h"

namespace candor::guard {
namespace {

// The graph of a loss rarely changes, so it is read in the first passes of each optimizer, when it has a size that it
// never had, and else now and again.
constexpr int64_t kFirstPassesReviewed = 12;
constexpr int64_t kPassesReviewedAfterChange = 3;
constexpr size_t kMostGraphSizes = 32;
constexpr int64_t kPassesBetweenReviews = 101;  // a prime, so that losses which take turns are all seen
constexpr int64_t kStepsBeforeVerdict = 200;
constexpr int64_t kPassesBeforeVerdict = 2000;

struct Training {
  BackwardPass pass;
  int64_t passes = 0;
  int64_t reviews_left = kFirstPassesReviewed;
  uint64_t nodes_made = 0;
  std::set<uint64_t> graph_sizes;
  std::map<int64_t, OptimizerLog> optimizers;
};

void note_graph_size(Training& training) {
  if (training.graph_sizes.size() >= kMostGraphSizes) return;
  const uint64_t before = std::exchange(training.nodes_made, at::sequence_number::peek());
  if (!training.graph_sizes.insert(training.nodes_made - before).second) return;
  training.reviews_left = std::max(training.reviews_left, kPassesReviewedAfterChange);
}

bool is_loss(const at::Tensor& root) { return is_plain(root) && root.numel() == 1 && root.is_floating_point(); }

// A device is waited for once, and the open checks are settled with that.
std::vector<double> read_losses(const std::vector<at::Tensor>& roots) {
  std::vector<double> values;
  for (const at::Tensor& root : roots) {
    if (is_loss(root) && is_remote(root)) {
      values.push_back(settle_deferred(root));
    } else {
      values.push_back(!is_loss(root)                     ? 0
                       : root.scalar_type() == at::kFloat ? *root.const_data_ptr<float>()
                                                          : root.item<double>());
    }
  }
  settle_deferred();
  return values;
}

void give_verdict() {
  auto& optimizers = lasting<Training>().optimizers;
  std::optional<Diagnosis> stalled;
  for (const auto& [id, log] : optimizers) {
    if (!stalled) stalled = log.stalled();
  }
  judge_learning(stalled, !optimizers.empty());
}

}  // namespace

void on_batch(int64_t batch, const std::vector<at::Tensor>& tensors) {
  report_read_term();
  if (!at::GradMode::is_enabled()) tape().end_step();
  for (size_t leaf = 0; leaf < tensors.size(); ++leaf) {
    if (!is_plain(tensors[leaf])) continue;
    const Record& record = tape().add_loaded(tensors[leaf], batch, static_cast<int64_t>(leaf));
    const Flaw flaw = tensors[leaf].is_cpu() ? flaw_in(tensors[leaf]) : Flaw::None;
    if (flaw != Flaw::None) note_flaw(record, 0, flaw, Flaw::None);
  }
  begin_iteration();
}

void on_backward(const std::vector<at::Tensor>& roots, bool fills_gradients) {
  if (running_node() || roots.empty() || !is_plain(roots[0])) return;
  const std::vector<double> losses = read_losses(roots);
  auto& training = lasting<Training>();
  note_graph_size(training);
  BackwardPass& pass = training.pass;
  const bool is_reviewed = training.reviews_left > 0 || (training.passes + 1) % kPassesBetweenReviews == 0;
  pass = {tape().operand(roots[0]), tape().last(), pass.start, is_reviewed ? current_site() : Site(), pass.site};
  for (size_t i = 0; i < roots.size(); ++i) {
    if (is_loss(roots[i])) check_loss(roots[i], losses[i], pass.previous_start);
  }
  check_retention(roots[0], fills_gradients);
  if (!fills_gradients) return;
  for (auto& [id, log] : training.optimizers) log.before_backward();
  ++training.passes;
  if (is_reviewed) {
    --training.reviews_left;
    if (roots[0].numel() == 1) review_loss(pass.root, pass.previous_start);
    study_backward(roots[0], pass);
  }
  if (training.passes == kPassesBeforeVerdict && training.optimizers.empty()) give_verdict();
}

void on_step(int64_t optimizer, const std::vector<at::Tensor>& parameters, bool may_skip) {
  if (is_forward_check_open()) settle_deferred();
  if (parameters.empty()) return;
  if (!std::ranges::all_of(parameters, is_plain)) {
    note_limit("the parameters are sharded, wrapped or on another device, so their gradients are not checked",
               "to check them, run once on the CPU or on one CUDA device");
    return;
  }
  auto& training = lasting<Training>();
  if (!training.optimizers[optimizer].is_for(parameters)) {
    std::erase_if(training.optimizers, [](const auto& entry) { return entry.second.is_gone(); });
    training.optimizers[optimizer] = OptimizerLog(parameters);
    training.reviews_left = kFirstPassesReviewed;
  }
  OptimizerLog& log = training.optimizers[optimizer];
  const Site site = log.steps() < kStepsBeforeVerdict ? current_site() : log.site();
  if (!may_skip) check_gradients(parameters, training.pass.start);
  log.before_step(parameters, site, optimizer, may_skip);
  if (log.steps() <= kStepsBeforeVerdict) study_step(parameters, site, log.steps());
  if (log.steps() == kStepsBeforeVerdict) give_verdict();
  if (tape().last_batch() == 0) begin_iteration();
  tape().end_step();
}

void on_exit(bool has_failed) {
  report_read_term();
  report_retention();
  if (!has_failed) give_verdict();
}

const BackwardPass& backward_pass() { return lasting<Training>().pass; }

std::optional<Site> step_that_changed(int64_t elements, int64_t version) {
  for (const auto& [id, log] : lasting<Training>().optimizers) {
    if (log.has_parameter(elements, version)) return log.site();
  }
  return std::nullopt;
}

}  // namespace candor::guard
