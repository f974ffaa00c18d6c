#include "recipes/chat/pair_set.h"

#include <ATen/ops/tensor.h>

#include <cmath>
#include <limits>

#include "engine/interval.h"
#include "engine/tallies.h"
#include "recipes/chat/model.h"
#include "recipes/chat/probes.h"
#include "recipes/chat/replies.h"

namespace candor::chat {
namespace {

struct Pairs {
  Examples examples;
  std::shared_ptr<const Spec> spec;
  int64_t batch_size = 0;
  Examples probes;
};

class Scorer final : public Evaluator {
 public:
  Scorer(const Pairs& pairs, const Model& model, nn::StepContext context)
      : pairs_(pairs), model_(model), context_(std::move(context)) {}

  void add(const Batch& batch) override { take_over(hand_over(batch, false)); }
  [[nodiscard]] bool is_shareable() const override { return true; }

  // Each pair's id and summed loss.
  Json hand_over(const Batch& batch, bool /*is_last*/) override {
    const Tensors inputs = {batch.tensors[0].to(context_.device), batch.tensors[1].to(context_.device)};
    const Tensor losses = model_.forward(inputs, context_)[0].to(at::kCPU, at::kDouble);
    const auto values = losses.accessor<double, 2>();
    Json handed = Json::array();
    for (int64_t row = 0; const SampleId id : batch.ids) {
      double sum = 0;
      for (int64_t step = 0; step <= std::ssize(pairs_.examples[id].reply); ++step) sum += values[row][step];
      handed.push_back({id, sum});
      ++row;
    }
    return handed;
  }

  void take_over(const Json& handed) override {
    for (const Json& pair : handed) {
      const Example& example = pairs_.examples[pair[0]];

      ++scored_;
      mean_.add(std::to_string(example.conversation), pair[1].get<double>(),
                static_cast<double>(example.reply.size() + 1));
      if (Json* entry =
              hardest_.offer(pair[1].get<double>() / (std::ssize(example.reply) + 1), example.place.origin())) {
        const Vocabulary& vocabulary = pairs_.spec->vocabulary;
        entry->update({{"prompt", vocabulary.text_of(example.prompt)}, {"reply", vocabulary.text_of(example.reply)}});
      }
      if (!std::isfinite(pair[1].get<double>()) && evaluation_.findings.empty())
        evaluation_.findings.push_back(non_finite_output(example.place.origin()));
    }
  }

  Evaluation finish() override {
    const Estimate estimate = mean_.estimate();
    const double loss = estimate.value;
    // JSON has no infinity.
    const auto perplexity = [](double mean) { return std::fmin(std::exp(mean), std::numeric_limits<double>::max()); };
    evaluation_.metrics = {{"perplexity", perplexity(loss)}, {"loss", loss}};
    if (estimate.groups > 1 && std::isfinite(loss)) {
      const auto [low, high] = mean_interval(estimate);
      evaluation_.interval["perplexity"] = {perplexity(std::max(low, 0.0)), perplexity(high)};
    }
    // Not after the one batch by which a rehearsal times the rest.
    if (!pairs_.probes.empty() && std::isfinite(loss) && scored_ == pairs_.examples.size()) answer_probes();
    evaluation_.exhibits = hardest_.beside(exhibits_);
    return std::move(evaluation_);
  }

 private:
  void answer_probes() {
    const Spec& spec = *pairs_.spec;
    std::vector<Tokens> prompts;
    for (const Example& probe : pairs_.probes) prompts.push_back(probe.prompt);
    std::vector<Tokens> replies;
    for (Reply& reply : draw_replies(start_replies(model_, prompts, spec.reading, context_), std::ssize(prompts),
                                     default_search(spec.reading), Rng(0)))
      replies.push_back(std::move(reply.tokens));
    evaluation_.files[kTranscriptFile] = transcript(pairs_.probes, replies, spec.vocabulary);
    for (size_t i = 0; const Example& probe : pairs_.probes) {
      exhibits_.replies.push_back({spec.vocabulary.text_of(probe.prompt), spec.vocabulary.text_of(replies[i++]),
                                   spec.vocabulary.text_of(probe.reply)});
    }
    if (const auto finding = judge_replies(pairs_.probes, replies, spec.vocabulary))
      evaluation_.findings.push_back(*finding);
  }

  const Pairs& pairs_;
  const Model& model_;
  nn::StepContext context_;
  GroupedMean mean_;  // of the loss, for each token
  size_t scored_ = 0;
  Hardest hardest_;
  exhibit::Exhibits exhibits_;
  Evaluation evaluation_;
};

class PairSet final : public ValidationSet {
 public:
  explicit PairSet(Pairs pairs) : pairs_(std::move(pairs)) {}

  [[nodiscard]] const Examples& examples() const { return pairs_.examples; }
  [[nodiscard]] int64_t size() const override { return std::ssize(pairs_.examples); }
  [[nodiscard]] Origin origin(SampleId id) const override { return pairs_.examples[id].place.origin(); }
  [[nodiscard]] int64_t batch_size() const override { return pairs_.batch_size; }

  [[nodiscard]] int64_t cost(SampleId id) const override {
    return std::ssize(pairs_.examples[id].prompt) + std::ssize(pairs_.examples[id].reply);
  }

  [[nodiscard]] Tensors load(SampleId id, Rng /*rng*/) const override {
    Tokens reply = pairs_.examples[id].reply;
    reply.push_back(kEnd);
    return {prompt_tensor(pairs_.examples[id].prompt), at::tensor(reply)};
  }

  [[nodiscard]] Tensors collate(const std::vector<Tensors>& samples) const override {
    Tensors prompts;
    Tensors replies;
    for (const Tensors& sample : samples) {
      prompts.push_back(sample[0]);
      replies.push_back(sample[1]);
    }
    const Reading& reading = pairs_.spec->reading;
    return {padded(prompts, reading.max_length), padded(replies, reading.reply_length() + 1)};
  }

  [[nodiscard]] std::unique_ptr<Evaluator> evaluator(const Model& model,
                                                     const nn::StepContext& context) const override {
    return std::make_unique<Scorer>(pairs_, model, context);
  }

 private:
  Pairs pairs_;
};

}  // namespace

std::shared_ptr<const ValidationSet> pair_set(Examples examples, std::shared_ptr<const Spec> spec, int64_t batch_size,
                                              Examples probes) {
  return std::make_shared<PairSet>(Pairs{std::move(examples), std::move(spec), batch_size, std::move(probes)});
}

const Examples& examples_of(const Dataset& set) { return dynamic_cast<const PairSet&>(set).examples(); }

}  // namespace candor::chat
