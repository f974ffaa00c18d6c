#include "recipes/chat/dialogue.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "diag/phrases.h"
#include "engine/holdout.h"
#include "formats/digest.h"
#include "formats/unicode.h"
#include "recipes/chat/corpus.h"
#include "recipes/chat/options.h"

namespace candor::chat {
namespace {

constexpr size_t kDigestLength = 16;
// Any large corpus has "What?" and "Nothing." more than once.
constexpr double kNaturalShareOfCopies = 0.05;

CorpusSource source_of(const Config& config) {
  if (!config.has("corpus")) {
    throw Fault({.code = Code::Usage,
                 .message = "no data is named",
                 .fix = "pass --corpus FILE, where each line has a prompt, a tab and a reply"});
  }
  const int64_t most = config.integer("dataset");
  std::optional<Sourced<std::string>> columns;
  if (config.has("columns")) columns = {config.text("columns"), config.origin("columns")};
  return {config.text("corpus"), columns, most > 0 ? most : INT64_MAX, config.is_on("skip-bad")};
}

// Conversations that must stay on one side.
class Groups {
 public:
  explicit Groups(int64_t conversations) : parents_(conversations) { std::iota(parents_.begin(), parents_.end(), 0); }

  int64_t first_of(int64_t conversation) {
    while (parents_[conversation] != conversation)
      conversation = parents_[conversation] = parents_[parents_[conversation]];
    return conversation;
  }
  void join(int64_t one, int64_t other) {
    const int64_t first = std::min(first_of(one), first_of(other));
    parents_[first_of(one)] = first;
    parents_[first_of(other)] = first;
  }

 private:
  std::vector<int64_t> parents_;
};

// Returns the usable pairs' conversations.
std::vector<int64_t> take_pairs(const Corpus& corpus, Dialogue& dialogue, Findings& findings) {
  const auto file = std::make_shared<const std::string>(corpus.pair_file);
  std::vector<int64_t> conversations;
  dialogue.pairs.reserve(corpus.pairs.size());
  for (const Corpus::Pair& pair : corpus.pairs) {
    const bool has_prompt = !dialogue.utterances[pair.prompt].kept.empty();
    if (!has_prompt || dialogue.utterances[pair.reply].kept.empty()) {
      const int line = corpus.utterances[has_prompt ? pair.reply : pair.prompt].line;
      findings.add_grouped("", {.code = Code::UtteranceEmpty,
                                .where = {.file = corpus.utterance_file, .line = line, .sample = pair.name},
                                .message = fmt::format("the {} has no token, so the pair is left out",
                                                       has_prompt ? "reply" : "prompt")});
      continue;
    }
    Digest digest;
    digest.add(folded(corpus.utterances[pair.prompt].text)).add("\t").add(folded(corpus.utterances[pair.reply].text));
    dialogue.pairs.push_back(
        {{file, pair.line, pair.name}, pair.prompt, pair.reply, digest.hex().substr(0, kDigestLength)});
    conversations.push_back(pair.conversation);
  }
  return conversations;
}

Groups join_copies(const Dialogue& dialogue, const std::vector<int64_t>& conversations, Findings& findings) {
  Groups groups(conversations.back() + 1);
  std::unordered_map<std::string_view, size_t> first_copies;
  std::vector<std::pair<size_t, size_t>> copies;
  for (size_t i = 0; i < dialogue.pairs.size(); ++i) {
    const auto [first, is_new] = first_copies.try_emplace(dialogue.pairs[i].digest, i);
    if (is_new) continue;
    groups.join(conversations[i], conversations[first->second]);
    copies.emplace_back(i, first->second);
  }
  if (static_cast<double>(copies.size()) <= kNaturalShareOfCopies * static_cast<double>(dialogue.pairs.size()))
    return groups;
  findings.add(
      {.code = Code::SampleDuplicate,
       .where = dialogue.pairs[copies.front().first].place.origin(),
       .message = fmt::format("{} of the {} pairs are copies of earlier ones", copies.size(), dialogue.pairs.size()),
       .fix = "remove the copies, unless they are meant to weigh more; they stay on one side of the split",
       .related = {{dialogue.pairs[copies.front().second].place.origin(), "is the same pair"}},
       .count = std::ssize(copies)});
  return groups;
}

void split(Dialogue& dialogue, const std::vector<int64_t>& conversations, double fraction, Rng rng,
           Findings& findings) {
  Groups groups = join_copies(dialogue, conversations, findings);
  std::vector<HoldoutSample> samples;
  samples.reserve(conversations.size());
  for (size_t i = 0; i < conversations.size(); ++i)
    samples.push_back({dialogue.pairs[i].place.name, std::to_string(groups.first_of(conversations[i]))});
  const std::vector<bool> held = hold_out(samples, fraction, rng, findings);
  for (size_t i = 0; i < held.size(); ++i) dialogue.pairs[i].is_held_out = held[i];
}

}  // namespace

std::vector<const Dialogue::Utterance*> Dialogue::utterances_of(bool held_out) const {
  std::vector<const Utterance*> found;
  std::vector<bool> is_found(utterances.size());
  for (const Pair& pair : pairs) {
    for (const size_t index : {pair.prompt, pair.reply}) {
      if (pair.is_held_out != held_out || is_found[index]) continue;
      is_found[index] = true;
      found.push_back(&utterances[index]);
    }
  }
  return found;
}

Examples Dialogue::examples(bool held_out, const Spec& spec) const {
  Tokens known;
  for (const std::string& word : lexicon.words()) known.push_back(spec.vocabulary.token_of(word));
  const auto encoded = [&](size_t utterance, int64_t most) {
    Tokens tokens = utterances[utterance].kept;
    tokens.resize(std::min(std::ssize(tokens), most));
    for (Token& token : tokens) token = known[token];
    return tokens;
  };
  Examples found;
  found.reserve(std::ranges::count(pairs, held_out, &Pair::is_held_out));
  for (const Pair& pair : pairs) {
    if (pair.is_held_out != held_out) continue;
    found.push_back({pair.place, encoded(pair.prompt, spec.reading.max_length),
                     encoded(pair.reply, spec.reading.reply_length()), pair.digest, pair.conversation});
  }
  return found;
}

std::string Dialogue::digest() const {
  Digest all;
  for (const Pair& pair : pairs) all.add(pair.digest).add(pair.is_held_out ? "v" : "t");
  return all.hex();
}

std::optional<Dialogue> read_dialogue(const Config& config, const Reading& reading, double fraction,
                                      Findings& findings) {
  const CorpusSource source = source_of(config);
  const size_t errors = findings.error_count();
  std::optional<Corpus> corpus = read_corpus(source, findings);
  if (!corpus) return std::nullopt;
  Dialogue dialogue{.utterance_file = corpus->utterance_file, .is_corrected = corpus->is_corrected};
  dialogue.utterances.reserve(corpus->utterances.size());
  for (const auto& [text, line] : corpus->utterances) {
    const auto [words, cut] = reading.read(text);
    Tokens& tokens = dialogue.utterances.emplace_back(Tokens(), cut, line).kept;
    tokens.reserve(words.size());
    for (const std::string& word : words) tokens.push_back(dialogue.lexicon.add(word));
  }
  const std::vector<int64_t> conversations = take_pairs(*corpus, dialogue, findings);
  for (size_t i = 0; i < conversations.size(); ++i) dialogue.pairs[i].conversation = conversations[i];
  if (dialogue.pairs.empty()) {
    if (findings.error_count() == errors) {
      findings.add({.code = Code::NoSamples,
                    .where = {.file = source.path.string(), .flag = config.origin("corpus").flag},
                    .message = "the corpus has no pair of a prompt and a reply",
                    .fix = "add pairs, and mend those that were left out"});
    }
    return std::nullopt;
  }
  if (config.typed("dataset") && config.integer("dataset") > corpus->conversations) {
    findings.add({.code = Code::FlagNoEffect,
                  .where = config.origin("dataset"),
                  .message = fmt::format("{} leaves nothing out", config.as_typed("dataset")),
                  .cause = fmt::format("the corpus has {}", counted(corpus->conversations, "conversation"))});
  }
  corpus.reset();  // makes room for the split
  split(dialogue, conversations, fraction, Rng(config.integer("seed")).fork("holdout"), findings);
  return dialogue;
}

void grow_vocabulary(const Dialogue& dialogue, const Config& config, Vocabulary& vocabulary) {
  const Words& words = dialogue.lexicon.words();
  std::vector<int64_t> counts(words.size());
  for (const Dialogue::Utterance* utterance : dialogue.utterances_of(false)) {
    for (const Token token : utterance->kept) ++counts[token];
  }
  Tokens ranked(words.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(), [&](Token token) { return counts[token]; });
  const int64_t most = config.integer("vocab-size");
  const int64_t least_count = config.integer("min-word-freq");
  for (const Token token : ranked) {
    if (counts[token] < least_count || (most > 0 && vocabulary.size() >= most)) break;
    vocabulary.add(words[token]);
  }
}

double frequency_perplexity(const Examples& known, const Examples& scored, const Vocabulary& vocabulary) {
  std::vector<double> counts(vocabulary.rows(), 1);  // so that no token is impossible
  for (const Example& example : known) {
    for (const Token token : example.reply) ++counts[token];
    ++counts[kEnd];
  }
  const double total = std::accumulate(counts.begin() + kEnd, counts.end(), 0.0);
  double loss = 0;
  double tokens = 0;
  for (const Example& example : scored) {
    for (const Token token : example.reply) loss -= std::log(counts[token] / total);
    loss -= std::log(counts[kEnd] / total);
    tokens += static_cast<double>(example.reply.size() + 1);
  }
  return std::exp(loss / tokens);
}

}  // namespace candor::chat
