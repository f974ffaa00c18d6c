#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diag/origin.h"
#include "formats/encoding.h"
#include "formats/files.h"

namespace candor {

// A decoded text file that can give the Origin of any part. It accepts LF, CRLF and CR; see encoding.h for encodings.
class TextFile {
 public:
  // `stated` is the encoding that the format prescribes. Throws Fault: encoding-unknown or limit-exceeded.
  TextFile(std::string name, std::string_view bytes, const std::optional<Encoding>& stated = {});
  // Reads a file. It also throws Fault: file-missing, file-unreadable, or file-malformed if the file is binary.
  static TextFile read(const Path& path);
  // Like read(), for bytes that are already in memory.
  static TextFile of_bytes(std::string name, std::string_view bytes, const std::optional<Encoding>& stated = {});

  [[nodiscard]] const std::string& name() const { return name_; }
  // The text is UTF-8, with LF line ends and no byte order mark.
  [[nodiscard]] const std::string& text() const { return text_; }
  // Returns the lines that are not blank, trimmed.
  [[nodiscard]] std::vector<Sourced<std::string>> lines() const;
  // Like lines(), but returns views into text().
  [[nodiscard]] std::vector<std::string_view> line_views() const;
  // Returns a line, counted from 1, without its line break. Returns "" if there is no such line.
  [[nodiscard]] std::string_view line(int number) const;

  // `part` must be a view into text(). If it spans several lines, the Origin covers only the first.
  [[nodiscard]] Origin origin_of(std::string_view part) const;
  [[nodiscard]] Sourced<std::string> sourced(std::string_view part) const {
    return {std::string(part), origin_of(part)};
  }

 private:
  [[nodiscard]] size_t characters_before(size_t offset) const;

  std::string name_;
  std::string text_;
  std::vector<size_t> line_starts_;
  std::vector<size_t> characters_before_block_;  // so that a column is quick to find in a line of any length
};

}  // namespace candor
