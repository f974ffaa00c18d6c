#include "recipes/segment/run_lengths.h"

#include <fmt/format.h>

namespace candor::segment {
namespace {

// An apostrophe keeps a spreadsheet from running a name as a formula.
std::string cell_of(const std::string& name) {
  std::string text = name.find_first_of("=+-@\t\r") == 0 ? "'" + name : name;
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

std::string run_lengths(const Grid& classes, int32_t label) {
  std::string text;
  int64_t position = 1;
  int64_t length = 0;
  const auto end_run = [&] {
    if (length > 0) text += fmt::format("{}{} {}", text.empty() ? "" : " ", position - length, length);
    length = 0;
  };
  for (int64_t x = 0; x < classes.width; ++x) {
    for (int64_t y = 0; y < classes.height; ++y, ++position) {
      if (classes.cells[(y * classes.width) + x] == label) {
        ++length;
      } else {
        end_run();
      }
    }
  }
  end_run();
  return text;
}

std::string csv_header(const Spec& spec) { return spec.classes == 2 ? "img,pixels\n" : "img,class,pixels\n"; }

std::string csv_rows(const std::string& name, const Grid& classes, const Spec& spec) {
  std::string rows;
  for (int label = 1; label < spec.classes; ++label) {
    rows += fmt::format("{},{}{}\n", cell_of(name), spec.classes == 2 ? "" : spec.class_name(label) + ",",
                        run_lengths(classes, label));
  }
  return rows;
}

}  // namespace candor::segment
