#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "diag/finding.h"
#include "diag/phrases.h"
#include "formats/encoding.h"
#include "formats/json.h"
#include "formats/unicode.h"
#include "weights/readers.h"
#include "weights/torch7_modules.h"

namespace candor::weights::torch7 {
namespace {

constexpr const char* kFetchIt = "put the vocab.t7 that the model was trained with beside it";

[[noreturn]] void throw_other(std::string cause) {
  throw Malformed("is not a vocabulary of neuralconvo", std::move(cause), kFetchIt);
}

// Returns the words in order, starting with id 1.
std::vector<std::string> words_in(const SharedBytes& file) {
  const std::string_view bytes = file.bytes;
  if (bytes.empty()) throw_foreign(bytes);
  if (!is_torch7(bytes)) throw_other("it is not a Torch7 file");
  const Document document = parse(bytes);
  const Value& root = *document.roots.front();
  const Value& by_id = root["id2word"];
  if (by_id.kind != Value::Kind::Table) throw_other("it holds " + described(root));

  std::vector<std::string> words;
  std::set<std::string> seen;
  for (const Value* word : by_id.list()) {
    if (word->kind != Value::Kind::String) break;
    // neuralconvo makes a word of each byte outside ASCII, and its corpus is in Windows-1252.
    const std::string escaped = with_bytes_escaped(word->text);
    words.push_back(escaped == word->text ? escaped : convert_text(word->text, "CP1252", "UTF-8").value_or(escaped));
    if (!seen.insert(words.back()).second) throw_other("it has two ids for " + shown(word->text));
  }
  if (words.size() != by_id.items.size() / 2) throw_other(fmt::format("it has no word for id {}", words.size() + 1));
  constexpr std::array<std::string_view, 3> kMarkers{"<go>", "<eos>", "<unknown>"};
  if (words.size() < kMarkers.size() || !std::equal(kMarkers.begin(), kMarkers.end(), words.begin())) {
    throw_other("its first words are not <go>, <eos> and <unknown>");
  }
  return words;
}

}  // namespace

std::string vocabulary_beside(const Path& model, int64_t words) {
  const Path path = model.parent_path() / "vocab.t7";
  std::error_code error;
  if (std::filesystem::symlink_status(path, error).type() == std::filesystem::file_type::not_found) {
    throw Fault(
        {.code = Code::FileMissing,
         .where = {.file = path.string()},
         .message = fmt::format("'{}' does not exist", path.string()),
         .cause = fmt::format("'{}' is a model of neuralconvo, which keeps its words in that file", model.string()),
         .fix = kFetchIt});
  }
  std::vector<std::string> found = parse_file(path, words_in);
  if (std::ssize(found) != words) {
    throw Fault({.code = Code::WeightsMismatch,
                 .where = {.file = path.string()},
                 .message = fmt::format("'{}' has {}, but '{}' was trained with {}", path.string(),
                                        counted(std::ssize(found), "word"), model.string(), words),
                 .cause = "the two files are from different runs of neuralconvo",
                 .fix = kFetchIt});
  }
  found.insert(found.begin(), "<pad>");
  return json_text(found);
}

}  // namespace candor::weights::torch7
