#include "data/readers/dialogues/columns.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <span>

#include "diag/phrases.h"
#include "formats/csv.h"
#include "formats/numbers.h"
#include "formats/unicode.h"

namespace candor::generate {
namespace {

using Names = std::span<const std::string_view>;

// The names are in order of preference.
constexpr auto kPromptNames = std::to_array<std::string_view>(
    {"prompt", "prompts", "question", "questions", "query", "instruction", "input", "request", "message", "utterance",
     "context", "source", "src", "user", "human", "q", "frage", "pregunta", "вопрос"});
constexpr auto kReplyNames = std::to_array<std::string_view>(
    {"reply", "replies", "response", "responses", "answer", "answers", "output", "completion", "target", "tgt", "bot",
     "assistant", "a", "antwort", "réponse", "respuesta", "ответ"});
// These columns hold what an instruction is about, as Alpaca's "input" and Dolly's "context" do.
constexpr auto kSubjectNames = std::to_array<std::string_view>({"input", "context"});
constexpr auto kPlainNouns = std::to_array<std::string_view>({"text", "sentence", "line", "message", "utterance"});
// Further down, a row of such words is a real prompt and reply, and not a header.
constexpr size_t kMostRowsAboveHeader = 4;

// Matches spellings such as "Input", "input text" or "user_input".
bool has_name(std::string_view cell, std::string_view name, Names names) {
  const std::string whole = CsvReader::column_name(cell.substr(0, cell.size() - (cell.ends_with(':') ? 1 : 0)));
  const size_t gap = whole.find('_');
  if (gap == std::string::npos) return whole == name;
  const std::string second = whole.substr(gap + 1);
  return name.size() > 1 && whole.substr(0, gap) == name &&
         (std::ranges::count(names, second) > 0 || std::ranges::count(kPlainNouns, second) > 0);
}

std::optional<size_t> column_named(const Row& row, Names names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find_if(row.cells, [&](const auto& cell) { return has_name(cell, name, names); });
    if (found != row.cells.end()) return found - row.cells.begin();
  }
  return std::nullopt;
}

std::optional<Columns> columns_of_header(const Row& row) {
  const auto prompt = column_named(row, kPromptNames);
  const auto reply = column_named(row, kReplyNames);
  if (!prompt || !reply) return std::nullopt;
  Columns columns{{*prompt}, {*reply}, row.cells, row.cells.size()};
  for (size_t i = 0; i < row.cells.size(); ++i) {
    const auto is_named = [&](std::string_view name) { return has_name(row.cells[i], name, kSubjectNames); };
    if (i != *prompt && std::ranges::any_of(kSubjectNames, is_named)) columns.prompt.push_back(i);
  }
  columns.are_corrected = columns.prompt.size() > 1;
  return columns;
}

// Whether the cell is an id, a score, a date or a time, such as "2024-03-01T09:15:00Z" or "3/1/2024 9:15:00 AM GMT+1".
bool is_figure(std::string_view cell) {
  const auto digits = std::ranges::count_if(cell, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  const auto letters =
      std::ranges::count_if(cell, [](unsigned char letter) { return std::isalpha(letter) != 0 || letter >= 0x80; });
  const bool has_time = cell.find(':') != std::string_view::npos && digits >= 8 && letters <= 6;
  return digits > 0 && (has_time || (letters == 0 && cell.find_first_of("?=*") == std::string_view::npos));
}

bool holds_figures(std::span<const Row> rows, size_t column) {
  return !rows.empty() && std::ranges::all_of(rows, [&](const Row& row) {
    return column >= row.cells.size() || is_figure(row.cells[column]);
  });
}

bool holds_anything(std::span<const Row> rows, size_t column) {
  return std::ranges::any_of(rows,
                             [&](const Row& row) { return column < row.cells.size() && !row.cells[column].empty(); });
}

// Without a known header, the pair is the first two columns after any leading ids and timestamps.
Columns columns_of_cells(std::vector<Row>& rows) {
  // A program writes every row at one width, so where widths differ, the longer rows have stray separators.
  Columns columns{.width = SIZE_MAX};
  for (const Row& row : rows) {
    if (row.cells.size() > 1) columns.width = std::min(columns.width, row.cells.size());
  }
  if (columns.width == SIZE_MAX) columns.width = 2;
  if (rows.size() < 3) return columns;
  const std::span<const Row> body = std::span(rows).subspan(1);
  size_t first = 0;
  while (first + 2 < columns.width && holds_figures(body, first) && holds_anything(body, first + 2) &&
         !holds_figures(body, columns.width - 1))
    ++first;
  if (first == 0) return columns;
  columns = {.prompt = {first}, .reply = {first + 1}, .width = columns.width, .are_corrected = true};
  if (!is_figure(rows.front().cells.front())) {
    columns.header = rows.front().cells;
    rows.erase(rows.begin());
  }
  return columns;
}

// Resolves a list such as "instruction+input", of names in `header` or numbers from 1. Returns nothing if one is
// absent.
std::optional<std::vector<size_t>> columns_asked(std::string_view list, const Row& header) {
  std::vector<size_t> columns;
  for (const auto part : std::views::split(list, '+')) {
    const std::string_view name = trimmed({part.begin(), part.end()});
    const auto named = std::ranges::find(header.cells, CsvReader::column_name(name), CsvReader::column_name);
    const size_t number = number_from<size_t>(name).value_or(named - header.cells.begin() + 1);
    if (name.empty() || number < 1 || number > header.cells.size()) return std::nullopt;
    columns.push_back(number - 1);
  }
  return columns.empty() ? std::nullopt : std::optional(columns);
}

std::optional<Columns> columns_of_flag(std::string_view asked, const Row& row) {
  const size_t comma = asked.find(',');
  const auto prompt = columns_asked(asked.substr(0, comma), row);
  const auto reply = columns_asked(asked.substr(comma + 1), row);
  if (!prompt || !reply) return std::nullopt;
  const bool is_header = asked.find_first_not_of("0123456789+, ") != std::string_view::npos || columns_of_header(row);
  if (is_header) return Columns{*prompt, *reply, row.cells, row.cells.size()};
  return Columns{.prompt = *prompt, .reply = *reply, .width = SIZE_MAX};
}

std::string column_titles(const Columns& columns, std::span<const size_t> chosen, std::string_view separator) {
  std::vector<std::string> titles;
  for (const size_t i : chosen) {
    const bool is_named = i < columns.header.size() && !columns.header[i].empty();
    titles.push_back(is_named ? fmt::format("'{}'", columns.header[i]) : fmt::format("column {}", i + 1));
  }
  return fmt::format("{}", fmt::join(titles, separator));
}

// An unused column is a warning if the choice was a guess, or if that column has the name of a reply.
void report_choice(const Origin& where, const Columns& columns, std::span<const Row> rows, bool is_guess,
                   Findings& findings) {
  std::vector<size_t> unused;
  for (size_t i = 0; i < columns.width; ++i) {
    if (std::ranges::count(columns.prompt, i) + std::ranges::count(columns.reply, i) > 0 || !holds_anything(rows, i))
      continue;
    unused.push_back(i);
    const Row title{{i < columns.header.size() ? columns.header[i] : ""}};
    is_guess = is_guess || column_named(title, kReplyNames);
  }
  const std::string choice =
      fmt::format("the prompt is {}, and the reply is {}", column_titles(columns, columns.prompt, " followed by "),
                  column_titles(columns, columns.reply, " followed by "));
  const std::string fix = "--columns PROMPT,REPLY chooses others, by name or by number";
  if (!unused.empty()) {
    findings.add(
        {.code = Code::ColumnUnused,
         .where = where,
         .message = fmt::format("{} {} not used: {}", column_titles(columns, unused, ", "),
                                unused.size() == 1 ? "is" : "are", choice),
         .fix = columns.header.empty() ? fix + "; if a separator has cut the replies, put quotes around them" : fix,
         .severity = is_guess ? Severity::Warning : Severity::Note});
  } else if (columns.prompt.size() > 1) {
    findings.add({.code = Code::DefaultsChosen, .where = where, .message = choice, .fix = fix});
  }
}

}  // namespace

std::vector<std::string_view> column_names() {
  std::vector<std::string_view> names(kPromptNames.begin(), kPromptNames.end());
  names.insert(names.end(), kReplyNames.begin(), kReplyNames.end());
  return names;
}

Columns choose_columns(const std::string& file, std::vector<Row>& rows,
                       const std::optional<Sourced<std::string>>& asked, Findings& findings) {
  if (asked && std::ranges::count(asked->value, ',') != 1) {
    throw Fault(
        {.code = Code::Usage,
         .where = asked->origin,
         .message = fmt::format("--columns takes the prompt's column, a comma and the reply's, not '{}'", asked->value),
         .fix = "write it as question,answer or as 2,3"});
  }
  if (rows.empty()) return {};
  for (size_t i = 0; i < rows.size() && i <= kMostRowsAboveHeader; ++i) {
    const auto columns = asked ? columns_of_flag(asked->value, rows[i]) : columns_of_header(rows[i]);
    if (!columns) continue;
    if (columns->header.empty()) return *columns;
    const Origin where{.file = file, .line = rows[i].line};
    if (i > 0) {
      findings.add({.code = Code::DefaultsChosen,
                    .where = where,
                    .message = fmt::format("this line is taken as the header, and the {} above it as a title",
                                           counted(static_cast<int64_t>(i), "row"))});
    }
    rows.erase(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(i) + 1);
    if (!asked) report_choice(where, *columns, rows, false, findings);
    return *columns;
  }
  const Origin where{.file = file, .line = rows.front().line};
  if (asked) {
    throw Fault(
        {.code = Code::FlagConflict,
         .where = asked->origin,
         .message = fmt::format("'{}' does not have the columns {}", file, asked->value),
         .fix = fmt::format("name them by number, or as its first row does: {}", quoted_list(rows.front().cells)),
         .related = {{where, "is its first row"}}});
  }
  const Columns columns = columns_of_cells(rows);
  report_choice(where, columns, rows, true, findings);
  return columns;
}

}  // namespace candor::generate
