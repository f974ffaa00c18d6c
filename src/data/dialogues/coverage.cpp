#include <fmt/format.h>

#include <algorithm>

#include "data/dialogues/dialogue.h"
#include "data/dialogues/options.h"
#include "diag/phrases.h"
#include "formats/json.h"

namespace candor::generate {
namespace {

constexpr double kHighShareCut = 0.5;
constexpr double kHighShareUnknown = 0.1;
// Some words of held-out text are new to any vocabulary.
constexpr double kHighShareUnseen = 0.25;

double share(int64_t part, int64_t whole) {
  return static_cast<double>(part) / std::max(1.0, static_cast<double>(whole));
}

std::string percent(int64_t part, int64_t whole) { return fmt::format("{:.3g}%", 100 * share(part, whole)); }

struct TokenCounts {
  int64_t utterances = 0;
  int64_t cut_utterances = 0;
  int64_t tokens = 0;  // that were kept
  int64_t cut_tokens = 0;
  int64_t unknown_tokens = 0;
  std::vector<int64_t> unknown_counts;  // by token of the lexicon
  const Dialogues::Utterance* most_cut = nullptr;

  void add(const Dialogues& dialogues, const Vocabulary& vocabulary, Split split) {
    unknown_counts.resize(dialogues.lexicon.rows());
    Tokens known;
    for (const std::string& word : dialogues.lexicon.words()) known.push_back(vocabulary.token_of(word));
    for (const Dialogues::Utterance* utterance : dialogues.utterances_of(split)) {
      ++utterances;
      cut_utterances += utterance->cut > 0 ? 1 : 0;
      tokens += std::ssize(utterance->kept);
      cut_tokens += utterance->cut;
      if (most_cut == nullptr || utterance->cut > most_cut->cut) most_cut = utterance;
      for (const Token token : utterance->kept) {
        if (known[token] != kUnknown) continue;
        ++unknown_tokens;
        ++unknown_counts[token];
      }
    }
  }
};

Finding text_cut(const Dialogues& dialogues, const TokenCounts& all, const Tokenizer& tokenizer, const Config& config) {
  const int64_t total = all.tokens + all.cut_tokens;
  return {.code = Code::TextCut,
          .where = config.origin(opt::kMaxLength),
          .message = fmt::format("{} of {} are cut to {}{}, which loses {} of the text", all.cut_utterances,
                                 counted(all.utterances, "utterance"),
                                 tokenizer.as_neuralconvo ? "their first sentence and " : "",
                                 counted(tokenizer.max_length, "token"), percent(all.cut_tokens, total)),
          .cause = tokenizer.as_neuralconvo ? "the weights are from neuralconvo, which reads text so" : "",
          .fix = "to keep more, raise --max-length",
          .related = {{{.file = dialogues.utterance_file, .line = all.most_cut->line},
                       fmt::format("loses the most: {}", counted(all.most_cut->cut, "token"))}},
          .severity = share(all.cut_tokens, total) > kHighShareCut ? Severity::Warning : Severity::Note};
}

Words commonest_unknown(const Dialogues& dialogues, const TokenCounts& counts) {
  Tokens tokens;
  for (Token token = 0; token < dialogues.lexicon.rows(); ++token) {
    if (counts.unknown_counts[token] > 0) tokens.push_back(token);
  }
  std::ranges::stable_sort(tokens, std::greater(), [&](Token token) { return counts.unknown_counts[token]; });
  Words words;
  for (const Token token : tokens) words.push_back(dialogues.lexicon.words()[token]);
  return words;
}

}  // namespace

Json check_coverage(const Dialogues& dialogues, const Tokenizer& tokenizer, const Vocabulary& vocabulary,
                    const Config& config, bool chooses_words, Findings& findings) {
  TokenCounts training;
  TokenCounts held;
  training.add(dialogues, vocabulary, Split::Train);
  held.add(dialogues, vocabulary, Split::Validation);
  TokenCounts all = training;
  all.add(dialogues, vocabulary, Split::Validation);
  if (all.cut_tokens > 0) findings.add(text_cut(dialogues, all, tokenizer, config));

  if (all.unknown_tokens > 0) {
    const bool is_high = (chooses_words && share(training.unknown_tokens, training.tokens) > kHighShareUnknown) ||
                         share(all.unknown_tokens, all.tokens) > kHighShareUnseen ||
                         share(held.unknown_tokens, held.tokens) > kHighShareUnseen;
    Finding finding{.code = Code::WordsUnknown,
                    .where = {.file = dialogues.utterance_file},
                    .message = fmt::format("{} of the tokens become <unknown> in a vocabulary of {}",
                                           percent(all.unknown_tokens, all.tokens), vocabulary.size()),
                    .cause = "it lacks " + quoted_list(commonest_unknown(dialogues, all)),
                    .fix = "only training on more text can teach it those",
                    .severity = is_high ? Severity::Warning : Severity::Note};
    if (training.tokens > 0 && held.tokens > 0) {
      finding.message +=
          fmt::format(": {} in training, {} in validation", percent(training.unknown_tokens, training.tokens),
                      percent(held.unknown_tokens, held.tokens));
    }
    if (chooses_words && training.unknown_tokens > 0) {
      const bool is_full = config.value(opt::kVocabSize) > 0 && vocabulary.size() >= config.value(opt::kVocabSize);
      const OptionInfo& flag = is_full ? opt::kVocabSize : opt::kMinWordFreq;
      finding.where = config.origin(flag);
      finding.fix = fmt::format("to keep more words, {} {}", is_full ? "raise" : "lower", config.as_written(flag));
    }
    findings.add(finding);
  }
  return {{"utterances", all.utterances},
          {"cut_utterances", all.cut_utterances},
          {"tokens", all.tokens + all.cut_tokens},
          {"cut_tokens", all.cut_tokens},
          {"unknown_tokens", all.unknown_tokens}};
}

}  // namespace candor::generate
