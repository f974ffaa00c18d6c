#include "engine/evaluate.h"

#include <ATen/core/grad_mode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diag/progress.h"
#include "engine/stop_signal.h"

namespace candor {
namespace {

Evaluation evaluate_first(int64_t count, const Model& model, const ValidationSet& samples, const Machine& machine,
                          const nn::StepContext& context) {
  const at::NoGradGuard no_gradients;
  const auto evaluator = samples.evaluator(model, context);
  Loader loader(samples, batches_in_order(count, samples.batch_size()), Rng(0), machine);
  ProgressBar bar("scoring", count);
  while (loader.has_more()) {
    throw_if_stopped();
    const Batch batch = loader.next();
    evaluator->add(batch);
    bar.show(batch.ids.back() + 1);
  }
  return evaluator->finish();
}

}  // namespace

Evaluation evaluate(const Model& model, const ValidationSet& samples, const Machine& machine,
                    const nn::StepContext& context) {
  return evaluate_first(samples.size(), model, samples, machine, context);
}

double evaluate_first_batch(const Model& model, const ValidationSet& samples, const Machine& machine,
                            const nn::StepContext& context) {
  const int64_t count = std::min(samples.size(), samples.batch_size());
  evaluate_first(count, model, samples, machine, context);
  return static_cast<double>(count) / static_cast<double>(samples.size());
}

void compare_with_baseline(const Metric& metric, const Json& metrics, const Json& baseline, std::string_view side,
                           Findings& findings) {
  if (!metrics.contains(metric.name) || findings.has(Code::NonFinite) || !baseline.contains(metric.name)) return;
  const double reached = metrics.at(metric.name);
  const double trivial = baseline.at(metric.name);
  if (metric.beats(reached, trivial) || reached == 1) return;  // 1 is a perfect share, and a perfect perplexity
  findings.add(
      {.code = Code::BelowBaseline,
       .message = fmt::format("the {} {} is {:.3f}, and a guess that ignores the input gets {:.3f}", side, metric.name,
                              reached, trivial),
       .fix =
           "train for longer, try a tenth of --lr, or start from trained weights; and see that the labels are right"});
}

std::string metrics_text(const Json& metrics) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics.items()) {
    parts.push_back(value.is_number() ? fmt::format("{} {:.4g}", name, value.get<double>()) : name + " not finite");
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace candor
