#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "data/readers/dialogues/columns.h"
#include "data/readers/dialogues/corpus.h"
#include "diag/phrases.h"
#include "formats/csv.h"
#include "formats/paths.h"
#include "formats/sniff.h"
#include "formats/unicode.h"

namespace candor::generate {
namespace {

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
  const std::vector<std::string_view> names = column_names();
  // A header shows the separator best. But the reader skips the rows above a header, so it must be the first row.
  CsvReader reader(file, names);
  if (!reader.header().empty() && reader.header().front().origin.line > 1) reader = CsvReader(file);
  return table_of(std::move(reader));
}

// The extension decides. With any other extension, the file is TSV if at least half of its lines have a tab.
bool is_tsv(const TextFile& file) {
  const std::string extension = folded_extension(file.name());
  if (extension == ".csv") return false;
  if (extension == ".tsv" || extension == ".tab") return true;
  const std::vector<std::string_view> lines = file.line_views();
  const auto has_tab = [](std::string_view line) { return line.find('\t') != std::string_view::npos; };
  return 2 * std::ranges::count_if(lines, has_tab) >= std::ssize(lines);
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
  return {
      .code = Code::FileMalformed,
      .where = where,
      .message = fmt::format(
          "this row has {} cells where the table has {} columns, so it can't be told where its reply starts and ends",
          cells, width),
      .fix = fmt::format("{}; if the further cells are no part of the pair, pass --columns 1,2",
                         has_quoting ? "put quotes around a cell that holds the separator" : "remove the stray tab")};
}

std::string joined_cells(const Row& row, std::span<const size_t> columns) {
  std::string text;
  for (const size_t column : columns) {
    if (column < row.cells.size() && !row.cells[column].empty()) text += (text.empty() ? "" : "\n") + row.cells[column];
  }
  return text;
}

std::optional<Corpus> read_table_file(const CorpusSource& source, Findings& findings) {
  const TextFile file = TextFile::read(source.path);
  refuse_other_content(file);
  if (file.line(1).find(kCornellSeparator) == std::string_view::npos) return read_pair_table(file, source, findings);
  throw Fault({.code = Code::FileMalformed,
               .where = {.file = file.name(), .line = 1},
               .message = "this file is in Cornell's format, which is read from two files of fixed names",
               .fix = fmt::format("name a folder that holds {} and {}", kCornellLines, kCornellConversations)});
}

bool is_table_file(const Path& file) {
  const std::string extension = folded_extension(file);
  return (extension == ".tsv" || extension == ".csv") && !is_folder(file);
}

bool is_beyond_ascii(unsigned char byte) { return byte >= 0x80; }

bool has_letters(const std::string& cell) {
  return std::ranges::any_of(cell, [](unsigned char byte) { return std::isalpha(byte) != 0 || is_beyond_ascii(byte); });
}

// Prose is several words, a one-word sentence, or text in a script that has no spaces.
bool is_prose(const std::string& cell) {
  return has_letters(cell) && (cell.find_first_of(" ?!") != std::string::npos || cell.ends_with('.') ||
                               std::ranges::any_of(cell, is_beyond_ascii));
}

bool names_media(const std::string& cell) {
  static const std::set<std::string> extensions = {".avi", ".mp4", ".mov", ".mkv", ".webm", ".mpg", ".wav"};
  return is_image_name(cell) || extensions.contains(Path(cell).extension());
}

// Tells dialogue from a list of labelled samples. A table that the user did not name must also hold prose.
bool holds_exchanges(const Path& table, bool is_named) {
  using Cells = std::vector<std::string>;
  const std::vector<Cells> rows = first_rows(table);
  const auto is_exchange = [&](const Cells& row) {
    return std::ranges::count_if(row, has_letters) >= 2 && (is_named || std::ranges::any_of(row, is_prose)) &&
           std::ranges::none_of(row, names_media);
  };
  const auto heads_labels = [](const std::string& cell) { return cell == "label" || cell == "class"; };
  return !rows.empty() && std::ranges::none_of(rows.front(), heads_labels) &&
         2 * std::ranges::count_if(rows, is_exchange) >= std::ssize(rows);
}

std::optional<Layout> recognise_table(const Path& data) {
  std::vector<Path> tables;
  for (const Path& file : sniff(data).files) {
    const bool is_table = is_table_file(file) || (file == data && folded_extension(file) == ".txt");
    if (is_table && holds_exchanges(file, file == data)) tables.push_back(file);
  }
  if (tables.empty()) return std::nullopt;
  if (tables.size() > 1) throw several_choices(data, "dialogue table", tables);
  return Layout{.flags = {"--corpus", tables.front()},
                .reason = fmt::format("the rows of '{}' are pairs of texts", tables.front().string())};
}

}  // namespace

const CorpusReader kPairTable{.recognise = recognise_table, .takes = is_table_file, .read = read_table_file};

Corpus read_pair_table(const TextFile& file, const CorpusSource& source, Findings& findings) {
  Table table = is_tsv(file) ? read_tsv(file, findings) : read_csv(file);
  const Columns columns = choose_columns(file.name(), table.rows, source.columns, findings);
  Corpus corpus{.utterance_file = file.name(), .pair_file = file.name(), .is_corrected = columns.are_corrected};
  for (Row& row : table.rows) {
    if (row.cells == columns.header) continue;  // concatenated files repeat the header
    Corpus::Pair pair{.name = fmt::format("line {}", row.line), .line = row.line};
    if (row.cells.size() <= std::max(columns.prompt.front(), columns.reply.front())) {
      findings.add_grouped("few",
                           skippable(too_few_cells(row, corpus.origin(pair), table.has_quoting), source.skip_bad));
      continue;
    }
    while (row.cells.size() > columns.width && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() > columns.width) {
      findings.add_grouped(
          "many", skippable(too_many_cells(corpus.origin(pair), row.cells.size(), columns.width, table.has_quoting),
                            source.skip_bad));
      corpus.is_corrected = true;
      continue;
    }
    if (std::string prompt = joined_cells(row, columns.prompt);
        corpus.pairs.empty() || corpus.utterances.back().text != prompt) {
      if (corpus.conversations == source.most_conversations) break;
      ++corpus.conversations;
      corpus.utterances.push_back({std::move(prompt), row.line});
    }
    corpus.utterances.push_back({joined_cells(row, columns.reply), row.line});
    row.cells = {};
    pair.prompt = corpus.utterances.size() - 2;
    pair.reply = corpus.utterances.size() - 1;
    pair.conversation = corpus.conversations - 1;
    corpus.pairs.push_back(std::move(pair));
  }
  return corpus;
}

}  // namespace candor::generate
