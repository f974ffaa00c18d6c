#include "recipes/chat/illustrator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/illustrator.h"
#include "recipes/chat/pair_set.h"

namespace candor::chat {
namespace {

// Token by token, which shows how the text was parted.
std::string spelt_out(const Tensor& tokens, const Vocabulary& vocabulary) {
  Words words;
  for (const Token token : std::span(tokens.const_data_ptr<Token>(), tokens.numel()))
    words.push_back(vocabulary.words().at(token));
  return fmt::format("{}", fmt::join(words, " "));
}

class PairIllustrator final : public Illustrator {
 public:
  [[nodiscard]] exhibit::Card loaded_sample(const Job& job, const Tensors& sample) const override {
    const Vocabulary vocabulary = Spec::from_json(job.start.spec).vocabulary;
    return {.remarks = {{"prompt, reversed", spelt_out(sample[0], vocabulary)},
                        {"reply", spelt_out(sample[1], vocabulary)}}};
  }

  [[nodiscard]] exhibit::Card hard_sample(const Job& /*job*/, const ValidationSet& /*samples*/,
                                          const Json& entry) const override {
    return {.remarks = {{"prompt", entry.at("prompt")}, {"reply", entry.at("reply")}}};
  }

  [[nodiscard]] std::shared_ptr<const ValidationSet> training_to_score(const Job& job, const Config& config,
                                                                       int64_t count) const override {
    return pair_set(spread_over(examples_of(*job.training), count),
                    std::make_shared<const Spec>(Spec::from_json(job.start.spec)), config.integer("batch-size"));
  }
};

}  // namespace

const Illustrator& pair_illustrator() {
  static const PairIllustrator instance;
  return instance;
}

Json balance_of(const Examples& training, const Examples& validation, const Vocabulary& vocabulary) {
  constexpr size_t kMostTokensShown = 15;
  std::vector<exhibit::ClassCount> counts(vocabulary.rows());
  for (size_t token = 0; token < counts.size(); ++token) counts[token].name = vocabulary.words()[token];
  for (const Example& example : training) {
    for (const Token token : example.reply) ++counts[token].training;
  }
  for (const Example& example : validation) {
    for (const Token token : example.reply) ++counts[token].validation;
  }
  std::erase_if(counts, [](const auto& count) { return count.training + count.validation == 0; });
  std::ranges::stable_sort(counts, std::greater(), &exhibit::ClassCount::training);
  if (counts.size() > kMostTokensShown + 1) {
    exhibit::ClassCount rest{fmt::format("the other {}", counts.size() - kMostTokensShown)};
    for (; counts.size() > kMostTokensShown; counts.pop_back()) {
      rest.training += counts.back().training;
      rest.validation += counts.back().validation;
    }
    counts.push_back(rest);
  }
  return exhibit::json_of({.balance = {"the commonest tokens of the replies", std::move(counts)}});
}

}  // namespace candor::chat
