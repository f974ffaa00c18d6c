#include "engine/evaluate.h"

#include <ATen/core/grad_mode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diag/progress.h"
#include "engine/interval.h"
#include "engine/shares.h"
#include "engine/stop_signal.h"
#include "ranks/ranks.h"

namespace candor {
namespace {

void for_each_batch(const ValidationSet& samples, const BatchPlan& plan, const Machine& machine,
                    const std::function<void(const Batch&, bool is_last)>& use) {
  Loader loader(samples, plan, Rng(0), machine);
  ProgressBar bar("scoring", plan.empty() ? 0 : plan.back().back() + 1);
  while (loader.has_more()) {
    throw_if_stopped();
    const Batch batch = loader.next();
    use(batch, !loader.has_more());
    bar.show(batch.ids.back() + 1);
  }
}

Evaluation evaluate_first(int64_t count, const Model& model, const ValidationSet& samples, const Machine& machine,
                          const nn::StepContext& context) {
  const at::NoGradGuard no_gradients;
  const auto evaluator = samples.evaluator(model, context);
  for_each_batch(samples, batches_in_order(count, samples.batch_size()), machine,
                 [&](const Batch& batch, bool) { evaluator->add(batch); });
  return evaluator->finish();
}

}  // namespace

Evaluation evaluate_alone(const Model& model, const ValidationSet& samples, const Machine& machine,
                          const nn::StepContext& context) {
  return evaluate_first(samples.size(), model, samples, machine, context);
}

// No rank's stretch is padded or cut, and rank 0 counts all of them in order, so the scores are those of one rank.
Evaluation evaluate(const Model& model, const ValidationSet& samples, const Machine& machine,
                    const nn::StepContext& context) {
  const at::NoGradGuard no_gradients;
  const auto evaluator = samples.evaluator(model, context);
  const BatchPlan all = batches_in_order(samples.size(), samples.batch_size());
  const auto [first, size] =
      evaluator->is_shareable() ? own_stretch(std::ssize(all)) : Stretch{0, ranks::is_first() ? std::ssize(all) : 0};
  Json handed = Json::array();
  for_each_batch(samples, {all.begin() + first, all.begin() + first + size}, machine,
                 [&](const Batch& batch, bool is_last) {
                   ranks::is_first() ? evaluator->add(batch) : handed.push_back(evaluator->hand_over(batch, is_last));
                 });
  const std::vector<Json> stretches = ranks::gather("scoring", handed);
  if (!ranks::is_first()) return {};
  for (const Json& stretch : stretches) {
    for (const Json& batch : stretch) evaluator->take_over(batch);
  }
  return evaluator->finish();
}

double evaluate_first_batch(const Model& model, const ValidationSet& samples, const Machine& machine,
                            const nn::StepContext& context) {
  const int64_t count = std::min(samples.size(), samples.batch_size());
  evaluate_first(count, model, samples, machine, context);
  return static_cast<double>(count) / static_cast<double>(samples.size());
}

void compare_with_baseline(const Metric& metric, const Evaluation& scores, const Json& baseline, std::string_view side,
                           Findings& findings) {
  if (!scores.metrics.contains(metric.name) || findings.has(Code::NonFinite) || !baseline.contains(metric.name)) return;
  const double reached = scores.metrics.at(metric.name);
  const double trivial = baseline.at(metric.name);
  const Interval interval = scores.interval.value(metric.name, Interval{reached, reached});
  // 1 is a perfect share, and a perfect perplexity.
  if (metric.beats(interval[metric.higher_is_better ? 0 : 1], trivial) || (reached == 1 && trivial == 1)) return;
  Finding finding{
      .code = Code::BelowBaseline,
      .message = fmt::format("the {} {} is {:.3f}, and a guess that ignores the input gets {:.3f}", side, metric.name,
                             reached, trivial),
      .fix = "train for longer, try a tenth of --lr, or start from trained weights; and see that the labels are right"};
  if (metric.beats(reached, trivial)) {
    finding.cause = fmt::format("the score's 95% interval is {:.3f} to {:.3f}, so its lead may be chance", interval[0],
                                interval[1]);
    finding.fix = "score it on more samples, from more groups; or train for longer, and see that the labels are right";
  }
  findings.add(std::move(finding));
}

std::string metrics_text(const Json& metrics) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics.items()) {
    parts.push_back(value.is_number() ? fmt::format("{} {:.4g}", name, value.get<double>()) : name + " not finite");
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace candor
