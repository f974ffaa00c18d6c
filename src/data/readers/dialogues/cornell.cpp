#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "data/readers/dialogues/corpus.h"
#include "diag/carry_on.h"
#include "diag/phrases.h"
#include "formats/encoding.h"
#include "formats/junk_files.h"
#include "formats/limits.h"
#include "formats/paths.h"
#include "formats/sniff.h"
#include "formats/unicode.h"

namespace candor::generate {
namespace {

constexpr size_t kLineFields = 5;
constexpr size_t kConversationFields = 4;

// Splits a line into at most `most` fields. The last field takes the rest of the line.
std::vector<std::string_view> fields_of(std::string_view line, size_t most) {
  std::vector<std::string_view> fields;
  for (size_t end = line.find(kCornellSeparator); end != std::string_view::npos && fields.size() + 1 < most;
       end = line.find(kCornellSeparator)) {
    fields.push_back(trimmed(line.substr(0, end)));
    line.remove_prefix(end + kCornellSeparator.size());
  }
  fields.push_back(trimmed(line));
  return fields;
}

// Parses a list such as "['L194', 'L195']", with any quotes. Returns nothing if it is not such a list.
std::optional<std::vector<std::string_view>> ids_in(std::string_view list) {
  constexpr std::string_view kBetween = "'\", \t";
  if (!list.starts_with('[') || !list.ends_with(']')) return std::nullopt;
  list = list.substr(1, list.size() - 2);
  std::vector<std::string_view> ids;
  for (size_t start = list.find_first_not_of(kBetween); start != std::string_view::npos;
       start = list.find_first_not_of(kBetween, start + ids.back().size()))
    ids.push_back(list.substr(start, list.find_first_of(kBetween, start) - start));
  return ids;
}

class CornellReader {
 public:
  CornellReader(const TextFile& lines, const TextFile& conversations, bool skip_bad, Findings& findings)
      : corpus{.utterance_file = lines.name(), .pair_file = conversations.name()},
        lines_(lines),
        conversations_(conversations),
        skip_bad_(skip_bad),
        findings_(findings) {}

  // Returns whether the line is well formed.
  bool add_line(std::string_view line) {
    const auto fields = fields_of(line, kLineFields);
    const std::string_view id = fields.front().substr(0, fields.front().find_first_of(" \t"));
    if (fields.size() < kLineFields) {
      report_malformed(lines_, line, fields.size(), "line id, character id, film id, name and text");
      known_.try_emplace(id, Known{.line = line, .is_usable = false});
      return false;
    }
    const auto [entry, is_new] = known_.try_emplace(id, Known{.line = line, .text = fields.back()});
    if (is_new || entry->second.text == fields.back() || !entry->second.is_usable) return true;
    entry->second.is_usable = false;
    report("twice", {.code = Code::SampleAmbiguous,
                     .where = lines_.origin_of(id).with_sample(std::string(id)),
                     .message = fmt::format("the id {} is given to two different lines", id),
                     .fix = "remove one of them",
                     .related = {{lines_.origin_of(entry->second.line), "is the other"}}});
    return true;
  }

  void add_conversation(std::string_view line) {
    const auto fields = fields_of(line, kConversationFields);
    const auto ids = ids_in(fields.back());
    if (fields.size() < kConversationFields || !ids) {
      report_malformed(conversations_, line, fields.size(), "two character ids, a film id and a list ['L1', 'L2']");
      return;
    }
    const int number = conversations_.origin_of(line).line;
    std::optional<size_t> prompt;
    for (size_t i = 0; i < ids->size(); ++i) {
      const std::optional<size_t> reply = utterance_of(ids->at(i));
      if (prompt && reply) {
        corpus.pairs.push_back(
            {fmt::format("{}-{}", ids->at(i - 1), ids->at(i)), number, *prompt, *reply, corpus.conversations});
      }
      prompt = reply;  // a missing line leaves no prompt, so no pair spans the gap
    }
    ++corpus.conversations;
  }

  Corpus corpus;

 private:
  struct Known {
    std::string_view line;
    std::string_view text;
    bool is_usable = true;
    std::optional<size_t> utterance;
  };

  void report(const std::string& cause, Finding finding) {
    findings_.add_grouped(cause, skippable(std::move(finding), skip_bad_));
  }

  void report_malformed(const TextFile& file, std::string_view line, size_t fields, std::string_view form) {
    const Origin where = file.origin_of(line);
    const bool is_cut_off = line.data() + line.size() == file.text().data() + file.text().size();
    report(file.name(),
           {.code = Code::FileMalformed,
            .where = where.with_sample(fmt::format("line {}", where.line)),
            .message = fmt::format("this line has {}, which are not the {} that '{}' should part",
                                   counted(static_cast<int64_t>(fields), "field"), form, kCornellSeparator),
            .cause = is_cut_off ? "the file ends in the middle of it" : "",
            .fix = "mend the line, or fetch the file again"});
  }

  std::optional<size_t> utterance_of(std::string_view id) {
    const auto [entry, is_missing] = known_.try_emplace(id, Known{.is_usable = false});
    if (is_missing) {
      report("id", {.code = Code::SampleMissing,
                    .where = conversations_.origin_of(id).with_sample(std::string(id)),
                    .message = fmt::format("the conversation has a line {}, which is not in '{}'", id, lines_.name()),
                    .fix = "add the line, or fetch both files again"});
    }
    Known& known = entry->second;
    if (!known.is_usable) return std::nullopt;
    if (!known.utterance) {
      known.utterance = corpus.utterances.size();
      corpus.utterances.push_back({std::string(known.text), lines_.origin_of(known.line).line});
    }
    return known.utterance;
  }

  const TextFile& lines_;
  const TextFile& conversations_;
  bool skip_bad_;
  Findings& findings_;
  std::unordered_map<std::string_view, Known> known_;
};

bool is_cornell_file(const Path& path) {
  const std::string name = folded_name(path);
  return name == kCornellLines || name == kCornellConversations;
}

bool is_cornell_folder(const Path& folder) {
  return is_folder(folder) && std::ranges::any_of(entries_in(folder), is_cornell_file);
}

Path in_any_case(const Path& folder, std::string_view name) {
  for (const Path& entry : entries_in(folder)) {
    if (folded_name(entry) == name) return entry;
  }
  return folder / name;
}

std::optional<TextFile> read_cornell_file(const Path& path, Findings& findings) {
  return carry_on(findings, [&] {
    const std::string bytes = read_text_bytes(path);
    // Cornell published its corpus in Windows-1252. Many copies of it have been saved again as UTF-8.
    const bool is_original = !default_encoding() && !is_utf8(bytes);
    TextFile file =
        TextFile::of_bytes(path.string(), bytes, is_original ? std::optional(Encoding{"CP1252", {}}) : std::nullopt);
    refuse_other_content(file);
    return file;
  });
}

std::optional<Corpus> read_cornell_folder(const CorpusSource& source, Findings& findings) {
  const Path folder = is_folder(source.path) ? source.path : source.path.parent_path();
  const auto lines = read_cornell_file(in_any_case(folder, kCornellLines), findings);
  const auto conversations = read_cornell_file(in_any_case(folder, kCornellConversations), findings);
  if (!lines || !conversations) return std::nullopt;
  return read_cornell(*lines, *conversations, source, findings);
}

std::optional<Layout> recognise_cornell(const Path& data) {
  const std::vector<Path> files = sniff(data).files;
  const auto file = std::ranges::find_if(files, is_cornell_file);
  if (file == files.end()) return std::nullopt;
  return Layout{.flags = {"--corpus", data},
                .reason = fmt::format("'{}' is of the Cornell Movie-Dialogs corpus", file->string())};
}

}  // namespace

const CorpusReader kCornell{.recognise = recognise_cornell,
                            .takes = [](const Path& data) { return is_cornell_file(data) || is_cornell_folder(data); },
                            .read = read_cornell_folder};

Corpus read_cornell(const TextFile& lines, const TextFile& conversations, const CorpusSource& source,
                    Findings& findings) {
  CornellReader reader(lines, conversations, source.skip_bad, findings);
  bool has_lines = false;
  for (const std::string_view line : lines.line_views()) has_lines = reader.add_line(line) || has_lines;
  if (!has_lines) return {};  // every id would be missing, for the same cause
  for (const std::string_view line : conversations.line_views()) {
    if (reader.corpus.conversations == source.most_conversations) break;
    reader.add_conversation(line);
  }
  return std::move(reader.corpus);
}

}  // namespace candor::generate
