#include "engine/train/dead_layers.h"

#include <fmt/format.h>

#include "diag/phrases.h"

namespace candor {
namespace {

// Momentum often revives a layer within a few steps.
constexpr int64_t kStepsToTell = 20;
constexpr int64_t kStepsToCount = 3;

}  // namespace

// A layer's output is examined one layer late, after any in-place ReLU has changed it.
void DeadLayerMonitor::examine_previous() {
  const Tensor output = std::exchange(previous_output_, {});
  if (seen_ || !output.defined() || !output.requires_grad() || output.dim() < 2 || output.numel() == 0) return;
  if (!output.detach().any().item<bool>()) seen_ = previous_;
}

void DeadLayerMonitor::see(const std::string& layer, const Tensor& output) {
  if (!output.is_same(previous_output_)) {
    examine_previous();
    previous_.source = layer;
  }
  previous_.layer = layer;
  previous_output_ = output;
}

void DeadLayerMonitor::note_step(int64_t starved, int64_t parameters) {
  if (wants_activations()) {
    examine_previous();
    dead_ = std::exchange(seen_, {});
    next_look_ += dead_ && dead_steps_ < kStepsToTell ? 1 : next_look_;
  }
  if (starved > starved_) next_look_ = starved_steps_ + 1;
  if (starved == 0) *this = {};
  starved_steps_ += starved > 0 ? 1 : 0;
  dead_steps_ = dead_ ? dead_steps_ + 1 : 0;
  starved_ = starved;
  parameters_ = parameters;
}

bool DeadLayerMonitor::is_newly_dead() const { return dead_steps_ == kStepsToTell; }

std::optional<Finding> DeadLayerMonitor::finding(int64_t step) const {
  if (dead_steps_ < kStepsToCount) return std::nullopt;
  Finding finding{.code = Code::LayerDead,
                  .where = {.layer = dead_->layer},
                  .message = fmt::format("{} has died: its output is all zeros for every sample, since step {}",
                                         dead_->layer, step - dead_steps_),
                  .cause = fmt::format("no gradient passes it, so {} of the {} learn nothing", starved_,
                                       counted(parameters_, "parameter tensor")),
                  .fix = "start again with a lower rate or with Adam; or remove the ReLU there, or let it leak"};
  if (dead_->source != dead_->layer)
    finding.related.push_back({{.layer = dead_->source}, "gives it no positive value"});
  return finding;
}

}  // namespace candor
