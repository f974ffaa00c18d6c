#pragma once

#include <optional>

#include "diag/finding.h"
#include "formats/text_file.h"

// Reads a corpus, whatever its form. A fault in a line is reported, and the pairs that it touches are left out.
namespace candor::chat {

struct Corpus {
  struct Utterance {
    std::string text;
    int line = 0;
  };
  struct Pair {
    std::string name;  // "L194-L195", or "line 17"
    int line = 0;
    size_t prompt = 0;  // in `utterances`
    size_t reply = 0;
    int64_t conversation = 0;
  };

  std::string utterance_file;
  std::string pair_file;
  std::vector<Utterance> utterances;
  std::vector<Pair> pairs;
  int64_t conversations = 0;
  bool is_corrected = false;  // as Job::has_corrected_samples

  [[nodiscard]] Origin origin(const Pair& pair) const {
    return {.file = pair_file, .line = pair.line, .sample = pair.name};
  }
};

struct CorpusSource {
  Path path;
  std::optional<Sourced<std::string>> columns;  // as --columns gives them
  int64_t most_conversations = INT64_MAX;
  bool skip_bad = false;
};

// Nothing if a whole file is at fault.
std::optional<Corpus> read_corpus(const CorpusSource& source, Findings& findings);

constexpr std::string_view kCornellSeparator = "+++$+++";
Corpus read_cornell(const TextFile& lines, const TextFile& conversations, const CorpusSource& source,
                    Findings& findings);

// A row goes on with the conversation if its prompt is the last row's reply. Throws Fault: file-malformed.
Corpus read_pair_table(const TextFile& file, const CorpusSource& source, Findings& findings);

}  // namespace candor::chat
