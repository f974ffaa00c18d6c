#include "recipes/chat/corpus.h"

#include <fmt/format.h>

#include <algorithm>

#include "diag/phrases.h"
#include "formats/encoding.h"
#include "formats/limits.h"
#include "formats/litter.h"
#include "formats/paths.h"
#include "formats/unicode.h"

namespace candor::chat {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLines = "movie_lines.txt";
constexpr std::string_view kConversations = "movie_conversations.txt";

bool is_cornell_file(const Path& path) {
  const std::string name = folded(path.filename().string());
  return name == kLines || name == kConversations;
}

bool is_cornell_folder(const Path& folder) {
  return is_folder(folder) && std::ranges::any_of(entries_in(folder), is_cornell_file);
}

Path in_any_case(const Path& folder, std::string_view name) {
  for (const Path& entry : entries_in(folder)) {
    if (folded(entry.filename().string()) == name) return entry;
  }
  return folder / name;
}

// What a download or an export left in place of the corpus.
void refuse_other_content(const TextFile& file) {
  const std::string start = folded(std::string_view(file.text()).substr(0, 100));
  const std::string extension = folded_extension(file.name());
  Finding finding{.code = Code::FileMalformed,
                  .where = {.file = file.name()},
                  .message = fmt::format("'{}' holds no corpus", file.name()),
                  .fix = "download the file itself"};
  if (start.starts_with("version https://git-lfs.")) {
    finding.cause = "it is a Git LFS pointer: the real file was never fetched";
    finding.fix = "run `git lfs pull`, or download the file itself";
  } else if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    finding.cause = "it is a web page";
  } else if (trimmed(file.text()).empty()) {
    finding.cause = "it is empty";
    finding.fix = "fetch or write it again";
  } else if (extension == ".json" || extension == ".jsonl" || start.starts_with("{\"")) {
    finding.cause = "it is JSON";
    finding.fix = "write each pair as a line of TSV: the prompt, a tab, the reply";
  } else {
    return;
  }
  throw Fault(finding);
}

// Cornell published its corpus in Windows-1252. Many copies of it have been saved again as UTF-8.
std::optional<Encoding> encoding_of_corpus(const Path& path, std::string_view bytes) {
  if (!is_cornell_file(path) || default_encoding() || is_utf8(bytes)) return std::nullopt;
  return Encoding{"CP1252", {}};
}

std::optional<TextFile> read_text(const Path& path, Findings& findings) {
  try {
    const std::string bytes = read_text_bytes(path);
    TextFile file = TextFile::of_bytes(path.string(), bytes, encoding_of_corpus(path, bytes));
    refuse_other_content(file);
    return file;
  } catch (const Fault& fault) {
    findings.add(fault.finding());
    return std::nullopt;
  }
}

// The archive unpacks into a folder of its own, and a table may lie alone in one.
Path corpus_in(const Path& folder) {
  if (is_cornell_folder(folder)) return folder;
  std::vector<std::string> found;
  for (const Path& entry : entries_in(folder)) {
    const std::string extension = folded_extension(entry);
    if (extension == ".tsv" || extension == ".csv" || is_cornell_folder(entry)) found.push_back(entry.string());
  }
  if (found.size() == 1) return found.front();
  throw Fault({.code = Code::FileMissing,
               .where = {.file = folder.string()},
               .message = fmt::format("'{}' holds neither {} nor {}", folder.string(), kLines, kConversations),
               .fix = found.empty() ? "name the folder that does, or a TSV or CSV file of pairs"
                                    : "name one corpus: it holds " + quoted_list(found)});
}

std::optional<Corpus> read_cornell_folder(const Path& folder, const CorpusSource& source, Findings& findings) {
  const auto lines = read_text(in_any_case(folder, kLines), findings);
  const auto conversations = read_text(in_any_case(folder, kConversations), findings);
  if (!lines || !conversations) return std::nullopt;
  return read_cornell(*lines, *conversations, source, findings);
}

}  // namespace

std::optional<Corpus> read_corpus(const CorpusSource& source, Findings& findings) {
  std::error_code ignored;
  try {
    const Path path = fs::is_directory(source.path, ignored) ? corpus_in(source.path) : source.path;
    if (fs::is_directory(path, ignored)) return read_cornell_folder(path, source, findings);
    if (is_cornell_file(path)) return read_cornell_folder(path.parent_path(), source, findings);
    const auto file = read_text(path, findings);
    if (!file) return std::nullopt;
    if (file->line(1).find(kCornellSeparator) == std::string_view::npos)
      return read_pair_table(*file, source, findings);
    findings.add({.code = Code::FileMalformed,
                  .where = {.file = file->name(), .line = 1},
                  .message = "this file is in Cornell's format, which is read from two files of fixed names",
                  .fix = fmt::format("name a folder that holds {} and {}", kLines, kConversations)});
  } catch (const Fault& fault) {
    findings.add(fault.finding());
  }
  return std::nullopt;
}

}  // namespace candor::chat
