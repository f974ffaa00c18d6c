#include "engine/train/divergence.h"

#include <ATen/TensorOperators.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace candor {
namespace {

constexpr double kWildFactor = 10;  // times the first loss
constexpr double kLeastFirstLoss = 0.1;
constexpr int64_t kWildSteps = 5;
constexpr double kLeastRise = 0.01;
constexpr double kCalmWeight = 0.1;
constexpr double kRaisedWeight = 0.01;  // so that a loss that settles at a higher level is accepted in the end
constexpr double kRollbackFactor = 0.1;

}  // namespace

bool DivergenceMonitor::note_step(const StepResult& result, const TrainStep& train_step, TrainerState& state) {
  LossTrend& trend = state.trend;
  const double loss = result.loss;
  if (trend.ceiling == 0) trend = {.ceiling = kWildFactor * std::max(kLeastFirstLoss, std::abs(loss)), .level = loss};
  trend.wild_steps = loss > trend.ceiling ? trend.wild_steps + 1 : 0;
  if (loss <= trend.ceiling / kWildFactor) trend.has_diverged = false;
  if (trend.wild_steps == 0 && !trend.has_diverged &&
      loss - trend.level <= std::max(std::abs(trend.level), kLeastRise)) {
    trend.level = std::lerp(trend.level, loss, kCalmWeight);
    trend.onset = 0;
    calm_norms_ = result.gradient_norms;
    return false;
  }
  if (trend.onset == 0) {
    trend.onset = state.step;
    trend.onset_epoch = state.epoch + 1;
    trend.level_before = trend.level;
    trend.peak = loss;
    layer_.clear();
    if (calm_norms_.defined() && calm_norms_.sizes() == result.gradient_norms.sizes()) {
      const Tensor growth = (result.gradient_norms / calm_norms_).nan_to_num(0, 0, 0);
      layer_ = train_step.name_of_gradient(growth.argmax().item<int64_t>());
    }
  }
  trend.peak = std::max(trend.peak, loss);
  if (trend.wild_steps == 0 && !trend.has_diverged) trend.level = std::lerp(trend.level, loss, kRaisedWeight);
  return trend.wild_steps >= kWildSteps && !std::exchange(trend.has_diverged, true);
}

std::string DivergenceMonitor::onset_text(const LossTrend& trend) const {
  return fmt::format("the loss began to rise at step {}, in epoch {}, from about {:.3g}, and has reached {:.3g}{}",
                     trend.onset, trend.onset_epoch, trend.level_before, trend.peak,
                     layer_.empty() ? "" : fmt::format("; in that step the gradient of {} grew the most", layer_));
}

Finding DivergenceMonitor::finding(const LossTrend& trend, double rate) const {
  return {.code = Code::Diverged,
          .where = {.layer = layer_},
          .message = "the run has diverged: " + onset_text(trend),
          .fix = fmt::format("start again with --lr well below {:g}, or with --clip 1, or with --on-diverge rollback",
                             rate)};
}

double rate_factor(const TrainerState& state) { return std::pow(kRollbackFactor, state.rollbacks.size()); }

Finding rollbacks_finding(const std::vector<Rollback>& rollbacks) {
  std::vector<std::pair<std::string, int>> repeats;
  for (const auto& [onset, back_to] : rollbacks) {
    const std::string event = fmt::format("from step {} on, and went back to step {}", onset, back_to);
    if (repeats.empty() || repeats.back().first != event) repeats.emplace_back(event, 0);
    ++repeats.back().second;
  }
  std::vector<std::string> events;
  events.reserve(repeats.size());
  for (const auto& [event, count] : repeats)
    events.push_back(count == 1 ? event : fmt::format("{} times {}", count, event));
  const double factor = std::pow(kRollbackFactor, rollbacks.size());
  return {.code = Code::Diverged,
          .message = fmt::format("the run diverged {}; it went on at {:g} times its rate", fmt::join(events, "; then "),
                                 factor),
          .fix = fmt::format("next time, {:g} times the --lr would save the detour", factor)};
}

}  // namespace candor
