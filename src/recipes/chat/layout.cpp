#include "recipes/chat/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "formats/glance.h"
#include "formats/image_names.h"

namespace candor::chat {
namespace {

using Cells = std::vector<std::string>;

bool is_beyond_ascii(unsigned char byte) { return byte >= 0x80; }

bool has_letters(const std::string& cell) {
  return std::ranges::any_of(cell, [](unsigned char byte) { return std::isalpha(byte) != 0 || is_beyond_ascii(byte); });
}

// Several words, a sentence of one, or a script that has no spaces.
bool is_prose(const std::string& cell) {
  return has_letters(cell) && (cell.find_first_of(" ?!") != std::string::npos || cell.ends_with('.') ||
                               std::ranges::any_of(cell, is_beyond_ascii));
}

bool names_media(const std::string& cell) {
  static const std::set<std::string> extensions = {".avi", ".mp4", ".mov", ".mkv", ".webm", ".mpg", ".wav"};
  return is_image_name(cell) || extensions.contains(Path(cell).extension());
}

// A list of labelled samples is a table too. One that was only found, and not named, must read like talk.
bool holds_exchanges(const Path& table, bool is_named) {
  const std::vector<Cells> rows = first_rows(table);
  const auto is_exchange = [&](const Cells& row) {
    return std::ranges::count_if(row, has_letters) >= 2 && (is_named || std::ranges::any_of(row, is_prose)) &&
           std::ranges::none_of(row, names_media);
  };
  const auto heads_labels = [](const std::string& cell) { return cell == "label" || cell == "class"; };
  return !rows.empty() && std::ranges::none_of(rows.front(), heads_labels) &&
         2 * std::ranges::count_if(rows, is_exchange) >= std::ssize(rows);
}

}  // namespace

std::optional<Layout> recognise_layout(const Path& path) {
  std::vector<Path> tables;
  for (const Path& file : glance_at(path).files) {
    const std::string name = folded_name(file);
    if (name == "movie_lines.txt" || name == "movie_conversations.txt") {
      return Layout{.flags = {"--corpus", path},
                    .reason = fmt::format("'{}' is of the Cornell Movie-Dialogs corpus", file.string())};
    }
    const bool is_table = name.ends_with(".tsv") || name.ends_with(".csv") || (file == path && name.ends_with(".txt"));
    if (is_table && holds_exchanges(file, file == path)) tables.push_back(file);
  }
  if (tables.empty()) return std::nullopt;
  if (tables.size() > 1) throw several_choices(path, "dialogue table", tables);
  return Layout{.flags = {"--corpus", tables.front()},
                .reason = fmt::format("the rows of '{}' are pairs of texts", tables.front().string())};
}

}  // namespace candor::chat
