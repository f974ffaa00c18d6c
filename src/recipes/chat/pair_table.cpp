#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "diag/phrases.h"
#include "formats/csv.h"
#include "formats/paths.h"
#include "formats/unicode.h"
#include "recipes/chat/corpus.h"

namespace candor::chat {
namespace {

// In order of preference.
constexpr auto kPromptNames = std::to_array<std::string_view>(
    {"prompt", "prompts", "question", "questions", "query", "instruction", "input", "request", "message", "utterance",
     "context", "source", "src", "user", "human", "q", "frage", "pregunta", "вопрос"});
constexpr auto kReplyNames = std::to_array<std::string_view>(
    {"reply", "replies", "response", "responses", "answer", "answers", "output", "completion", "target", "tgt", "bot",
     "assistant", "a", "antwort", "réponse", "respuesta", "ответ"});
constexpr auto kPlainNouns = std::to_array<std::string_view>({"text", "sentence", "line", "message", "utterance"});
// Further down, such words are somebody's prompt and reply.
constexpr size_t kMostRowsAboveHeader = 4;

struct Row {
  std::vector<std::string> cells;
  int line = 0;
};

struct Table {
  std::vector<Row> rows;
  bool has_quoting = false;
};

Table table_of(CsvReader reader) {
  Table table{.has_quoting = true};
  for (auto cells = reader.header().empty() ? reader.next() : reader.header(); cells; cells = reader.next()) {
    Row& row = table.rows.emplace_back(Row{.line = cells->front().origin.line});
    for (Sourced<std::string>& cell : *cells) row.cells.push_back(std::move(cell.value));
  }
  return table;
}

Table read_tsv(const TextFile& file, Findings& findings) {
  if (auto reader = CsvReader::of_quoted_tsv(file)) {
    const std::string_view text = file.text();
    findings.add({.code = Code::DefaultsChosen,
                  .where = file.origin_of(text.substr(text.find('"'), 1)),
                  .message = "the cells are quoted as a spreadsheet does it, so the quotes around them are not text",
                  .fix = R"(if they are, write such a cell as """text""")"});
    return table_of(std::move(*reader));
  }
  Table table;
  for (const std::string_view view : file.line_views()) {
    Row& row = table.rows.emplace_back(Row{.line = file.origin_of(view).line});
    const std::string_view line = file.line(row.line);
    for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
      end = line.find('\t', start);
      row.cells.emplace_back(trimmed(line.substr(start, end - start)));
    }
  }
  return table;
}

Table read_csv(const TextFile& file) {
  std::vector<std::string_view> names(kPromptNames.begin(), kPromptNames.end());
  names.insert(names.end(), kReplyNames.begin(), kReplyNames.end());
  // A header tells the separator best, but the reader would pass over all that is above it.
  CsvReader reader(file, names);
  if (!reader.header().empty() && reader.header().front().origin.line > 1) reader = CsvReader(file);
  return table_of(std::move(reader));
}

// The extension decides; and if it is not a table's, the tabs do.
bool is_tsv(const TextFile& file) {
  const std::string extension = folded_extension(file.name());
  if (extension == ".csv") return false;
  if (extension == ".tsv" || extension == ".tab") return true;
  const std::vector<std::string_view> lines = file.line_views();
  const auto has_tab = [](std::string_view line) { return line.find('\t') != std::string_view::npos; };
  return 2 * std::ranges::count_if(lines, has_tab) >= std::ssize(lines);
}

struct Columns {
  size_t prompt = 0;
  size_t reply = 1;
  std::vector<std::string> header;
  size_t width = 0;  // of the header, or else of most rows
};

// Such as "Input", "input text" or "user_input".
bool has_name(std::string_view cell, std::string_view name, std::span<const std::string_view> names) {
  const std::string whole = CsvReader::column_name(cell.substr(0, cell.size() - (cell.ends_with(':') ? 1 : 0)));
  const size_t gap = whole.find('_');
  if (gap == std::string::npos) return whole == name;
  const std::string first = whole.substr(0, gap);
  const std::string second = whole.substr(gap + 1);
  const auto is_in = [](std::span<const std::string_view> words, std::string_view word) {
    return std::ranges::find(words, word) != words.end();
  };
  return name.size() > 1 && first == name && (is_in(names, second) || is_in(kPlainNouns, second));
}

std::optional<size_t> column_named(const Row& row, std::span<const std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find_if(row.cells, [&](const auto& cell) { return has_name(cell, name, names); });
    if (found != row.cells.end()) return found - row.cells.begin();
  }
  return std::nullopt;
}

// Removes the header, and the titles above it.
Columns take_header(const TextFile& file, std::vector<Row>& rows, Findings& findings) {
  for (size_t i = 0; i < rows.size() && i <= kMostRowsAboveHeader; ++i) {
    const auto prompt = column_named(rows[i], kPromptNames);
    const auto reply = column_named(rows[i], kReplyNames);
    if (!prompt || !reply) continue;
    Columns columns{*prompt, *reply, rows[i].cells, rows[i].cells.size()};
    if (i > 0) {
      findings.add({.code = Code::DefaultsChosen,
                    .where = {.file = file.name(), .line = rows[i].line},
                    .message = fmt::format("this line is taken as the header, and the {} above it as a title",
                                           counted(static_cast<int64_t>(i), "row"))});
    }
    rows.erase(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(i) + 1);
    return columns;
  }
  std::map<size_t, int64_t> rows_of_width = {{2, 0}};
  for (const Row& row : rows) rows_of_width[row.cells.size()] += row.cells.size() > 1 ? 1 : 0;
  return {.width = std::ranges::max_element(rows_of_width, {}, [](auto entry) { return entry.second; })->first};
}

Finding too_few_cells(const Row& row, const Origin& where, bool has_quoting) {
  if (has_quoting || row.cells.size() > 1) {
    return {.code = Code::FileMalformed,
            .where = where,
            .message = fmt::format("this row has only {}, so it has no reply", counted(std::ssize(row.cells), "cell")),
            .fix = "part the prompt and the reply as in the other rows, and keep each pair in one row"};
  }
  const bool has_gap = row.cells.front().find("  ") != std::string::npos;
  return {.code = Code::FileMalformed,
          .where = where,
          .message = "this line has no tab to part the prompt from the reply",
          .fix = has_gap ? "put a tab in place of the run of spaces"
                         : "put a tab between them; if commas or semicolons part them, name the file .csv"};
}

Finding too_many_cells(const Origin& where, size_t cells, size_t width, bool has_quoting) {
  return {.code = Code::FileMalformed,
          .where = where,
          .message =
              fmt::format("this row has {} cells where others have {}, so part of its text may be lost", cells, width),
          .fix = has_quoting ? "put quotes around a cell that holds the separator" : "remove the stray tab",
          .severity = Severity::Warning};
}

// A column of ids or of labels would train without complaint, and teach nothing.
void check_for_numbers(const TextFile& file, const std::vector<Row>& rows, Findings& findings) {
  const auto starts_with_number = [](const Row& row) {
    return row.cells.size() > 2 && row.cells.front().find_first_not_of("0123456789") == std::string::npos;
  };
  if (rows.size() < 2 || !std::all_of(rows.begin() + 1, rows.end(), starts_with_number)) return;
  findings.add({.code = Code::FileMalformed,
                .where = {.file = file.name(), .line = rows[1].line},
                .message = "the first column is read as the prompts, but it holds only numbers",
                .fix = "remove that column, or add a first row that names two columns 'prompt' and 'reply'",
                .severity = Severity::Warning});
}

}  // namespace

Corpus read_pair_table(const TextFile& file, const CorpusSource& source, Findings& findings) {
  Table table = is_tsv(file) ? read_tsv(file, findings) : read_csv(file);
  const Columns columns = take_header(file, table.rows, findings);
  if (columns.header.empty()) check_for_numbers(file, table.rows, findings);
  Corpus corpus{.utterance_file = file.name(), .pair_file = file.name()};
  for (Row& row : table.rows) {
    if (row.cells == columns.header) continue;  // files that were joined repeat it
    Corpus::Pair pair{.name = fmt::format("line {}", row.line), .line = row.line};
    if (row.cells.size() <= std::max(columns.prompt, columns.reply)) {
      findings.add_grouped("few",
                           skippable(too_few_cells(row, corpus.origin(pair), table.has_quoting), source.skip_bad));
      continue;
    }
    while (row.cells.size() > columns.width && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() > columns.width)
      findings.add_grouped("many",
                           too_many_cells(corpus.origin(pair), row.cells.size(), columns.width, table.has_quoting));
    if (corpus.pairs.empty() || corpus.utterances.back().text != row.cells[columns.prompt]) {
      if (corpus.conversations == source.most_conversations) break;
      ++corpus.conversations;
      corpus.utterances.push_back({std::move(row.cells[columns.prompt]), row.line});
    }
    corpus.utterances.push_back({std::move(row.cells[columns.reply]), row.line});
    pair.prompt = corpus.utterances.size() - 2;
    pair.reply = corpus.utterances.size() - 1;
    pair.conversation = corpus.conversations - 1;
    corpus.pairs.push_back(std::move(pair));
  }
  return corpus;
}

}  // namespace candor::chat
