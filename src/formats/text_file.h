#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diag/origin.h"
#include "formats/encoding.h"
#include "formats/files.h"

namespace candor {

// Text with LF, CRLF or CR line ends, in the encoding that formats/encoding.h describes.
class TextFile {
 public:
  // `stated` is the encoding that the format prescribes. Throws Fault: encoding-unknown or limit-exceeded.
  TextFile(std::string name, std::string_view bytes, const std::optional<Encoding>& stated = {});
  // Also throws Fault: file-missing, file-unreadable, or file-malformed if it is not text.
  static TextFile read(const Path& path);
  // The same, of bytes that have been read.
  static TextFile of_bytes(std::string name, std::string_view bytes, const std::optional<Encoding>& stated = {});
  // Throws Fault: file-malformed.
  void require_text() const;

  [[nodiscard]] const std::string& name() const { return name_; }
  // UTF-8 with LF line ends, and no byte order mark.
  [[nodiscard]] const std::string& text() const { return text_; }
  // Those that are not blank, trimmed.
  [[nodiscard]] std::vector<Sourced<std::string>> lines() const;
  // The same, as views of text().
  [[nodiscard]] std::vector<std::string_view> line_views() const;
  // From 1, without its end; "" if there is none.
  [[nodiscard]] std::string_view line(int number) const;

  // `part` must be a view of text(). Its length stops at the end of its first line.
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
