#include "recipes/chat/coverage.h"

#include <fmt/format.h>

#include <algorithm>

#include "diag/phrases.h"
#include "formats/json.h"

namespace candor::chat {
namespace {

constexpr double kHighShareCut = 0.5;
constexpr double kHighShareUnknown = 0.1;
// Some words of held-out text are new to any vocabulary.
constexpr double kHighShareUnseen = 0.25;

double share(int64_t part, int64_t whole) {
  return static_cast<double>(part) / std::max(1.0, static_cast<double>(whole));
}

std::string percent(int64_t part, int64_t whole) { return fmt::format("{:.3g}%", 100 * share(part, whole)); }

struct Tally {
  int64_t utterances = 0;
  int64_t cut_utterances = 0;
  int64_t tokens = 0;  // that were kept
  int64_t cut_tokens = 0;
  int64_t unknown_tokens = 0;
  std::vector<int64_t> unknown_counts;  // by token of the lexicon
  const Dialogue::Utterance* most_cut = nullptr;

  void add(const Dialogue& dialogue, const Vocabulary& vocabulary, bool held_out) {
    unknown_counts.resize(dialogue.lexicon.rows());
    Tokens known;
    for (const std::string& word : dialogue.lexicon.words()) known.push_back(vocabulary.token_of(word));
    for (const Dialogue::Utterance* utterance : dialogue.utterances_of(held_out)) {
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

Finding text_cut(const Dialogue& dialogue, const Tally& all, const Reading& reading, const Config& config) {
  const int64_t total = all.tokens + all.cut_tokens;
  return {.code = Code::TextCut,
          .where = config.origin("max-length"),
          .message = fmt::format("{} of {} are cut to {}{}, which loses {} of the text", all.cut_utterances,
                                 counted(all.utterances, "utterance"),
                                 reading.as_neuralconvo ? "their first sentence and " : "",
                                 counted(reading.max_length, "token"), percent(all.cut_tokens, total)),
          .cause = reading.as_neuralconvo ? "the weights are from neuralconvo, which reads text so" : "",
          .fix = "to keep more, raise --max-length",
          .related = {{{.file = dialogue.utterance_file, .line = all.most_cut->line},
                       fmt::format("loses the most: {}", counted(all.most_cut->cut, "token"))}},
          .severity = share(all.cut_tokens, total) > kHighShareCut ? Severity::Warning : Severity::Note};
}

Words commonest_unknown(const Dialogue& dialogue, const Tally& tally) {
  Tokens tokens;
  for (Token token = 0; token < dialogue.lexicon.rows(); ++token) {
    if (tally.unknown_counts[token] > 0) tokens.push_back(token);
  }
  std::ranges::stable_sort(tokens, std::greater(), [&](Token token) { return tally.unknown_counts[token]; });
  Words words;
  for (const Token token : tokens) words.push_back(dialogue.lexicon.words()[token]);
  return words;
}

}  // namespace

Json check_coverage(const Dialogue& dialogue, const Spec& spec, const Config& config, bool chooses_words,
                    Findings& findings) {
  Tally training;
  Tally held;
  training.add(dialogue, spec.vocabulary, false);
  held.add(dialogue, spec.vocabulary, true);
  Tally all = training;
  all.add(dialogue, spec.vocabulary, true);
  if (all.cut_tokens > 0) findings.add(text_cut(dialogue, all, spec.reading, config));

  if (all.unknown_tokens > 0) {
    const bool is_high = (chooses_words && share(training.unknown_tokens, training.tokens) > kHighShareUnknown) ||
                         share(all.unknown_tokens, all.tokens) > kHighShareUnseen ||
                         share(held.unknown_tokens, held.tokens) > kHighShareUnseen;
    Finding finding{.code = Code::WordsUnknown,
                    .where = {.file = dialogue.utterance_file},
                    .message = fmt::format("{} of the tokens become <unknown> in a vocabulary of {}",
                                           percent(all.unknown_tokens, all.tokens), spec.vocabulary.size()),
                    .cause = "it lacks " + quoted_list(commonest_unknown(dialogue, all)),
                    .fix = "only training on more text can teach it those",
                    .severity = is_high ? Severity::Warning : Severity::Note};
    if (training.tokens > 0 && held.tokens > 0) {
      finding.message +=
          fmt::format(": {} in training, {} in validation", percent(training.unknown_tokens, training.tokens),
                      percent(held.unknown_tokens, held.tokens));
    }
    if (chooses_words && training.unknown_tokens > 0) {
      const bool is_full = config.integer("vocab-size") > 0 && spec.vocabulary.size() >= config.integer("vocab-size");
      const char* flag = is_full ? "vocab-size" : "min-word-freq";
      finding.where = config.origin(flag);
      finding.fix = fmt::format("to keep more words, {} {}", is_full ? "raise" : "lower", config.as_typed(flag));
    }
    findings.add(finding);
  }
  return {{"utterances", all.utterances},
          {"cut_utterances", all.cut_utterances},
          {"tokens", all.tokens + all.cut_tokens},
          {"cut_tokens", all.cut_tokens},
          {"unknown_tokens", all.unknown_tokens}};
}

}  // namespace candor::chat
