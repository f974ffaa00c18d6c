#pragma once

#include <memory>
#include <optional>

#include "config/config.h"
#include "diag/finding.h"
#include "recipes/chat/spec.h"

namespace candor::chat {

// A third the size of an Origin, since a corpus has millions.
struct PairPlace {
  std::shared_ptr<const std::string> file;
  int line = 0;
  std::string name;

  [[nodiscard]] Origin origin() const { return {.file = *file, .line = line, .sample = name}; }
};

// A pair as the model sees it. Both sides are in spoken order, with no markers.
struct Example {
  PairPlace place;
  Tokens prompt;
  Tokens reply;
  std::string digest;  // of the words before any were cut
  int64_t conversation = 0;
};
using Examples = std::vector<Example>;

// A corpus as tokens of a vocabulary of all its words, and split.
struct Dialogue {
  struct Utterance {
    Tokens kept;
    int64_t cut = 0;
    int line = 0;
  };
  struct Pair {
    PairPlace place;
    size_t prompt = 0;  // in `utterances`
    size_t reply = 0;
    std::string digest;
    bool is_held_out = false;
    int64_t conversation = 0;
  };

  std::string utterance_file;
  Vocabulary lexicon;
  std::vector<Utterance> utterances;
  std::vector<Pair> pairs;
  bool is_corrected = false;  // as Job::has_corrected_samples

  // Those that one side of the split has, each once.
  [[nodiscard]] std::vector<const Utterance*> utterances_of(bool held_out) const;
  [[nodiscard]] Examples examples(bool held_out, const Spec& spec) const;
  // Of the pairs and their sides.
  [[nodiscard]] std::string digest() const;
};

// Reads --corpus, and holds out about `fraction` of its pairs. A conversation stays on one side, and so do the copies
// of a pair. Nothing if no pair is usable.
std::optional<Dialogue> read_dialogue(const Config& config, const Reading& reading, double fraction,
                                      Findings& findings);

// Adds the commonest words of the training side that it lacks, by --vocab-size and --min-word-freq.
void grow_vocabulary(const Dialogue& dialogue, const Config& config, Vocabulary& vocabulary);

// On the replies of `scored`, for a model that knows only how often each token is in those of `known`.
double frequency_perplexity(const Examples& known, const Examples& scored, const Vocabulary& vocabulary);

}  // namespace candor::chat
