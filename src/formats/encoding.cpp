#include "formats/encoding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "formats/unicode.h"

namespace candor {
namespace {

constexpr auto kCommonEncodings = std::to_array<const char*>(
    {"CP932", "GB18030", "BIG5", "CP949", "EUC-JP", "CP1251", "KOI8-R", "CP1253", "CP1255", "CP1256", "CP874"});
constexpr size_t kPreviewBytes = 24;

struct Conversion {
  std::string text;  // up to the first fault
  bool is_whole = false;
};

// Nothing if there is no such encoding.
std::optional<Conversion> to_utf8(std::string_view bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  Conversion conversion;
  char* source = const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  const auto convert = [&](char** from) {
    std::array<char, 4096> buffer{};
    char* target = buffer.data();
    size_t room = buffer.size();
    const bool goes_on = iconv(converter.get(), from, &left, &target, &room) != SIZE_MAX || errno == E2BIG;
    conversion.text.append(buffer.data(), target);
    return goes_on;
  };
  while (left > 0) {
    if (!convert(&source)) return conversion;
  }
  conversion.is_whole = convert(nullptr);  // some hold the last letter back, in case an accent follows
  return conversion;
}

bool is_high(char byte) { return static_cast<unsigned char>(byte) >= 0x80; }

// The bytes outside ASCII, on lines that are UTF-8 and on the others.
struct Survey {
  int64_t in_utf8 = 0;
  int64_t in_others = 0;
  int64_t in_runs = 0;  // Western accents stand alone or in twos, and other scripts fill whole words
  int first_line = 0;
  int first_run_line = 0;
  std::string_view first_run;  // to the end of its line

  explicit Survey(std::string_view bytes) {
    for (int number = 1; !bytes.empty(); ++number) {
      const std::string_view line = bytes.substr(0, bytes.find_first_of("\r\n"));
      add(line, number);
      bytes.remove_prefix(line.size());
      bytes.remove_prefix(std::min<size_t>(bytes.size(), bytes.starts_with("\r\n") ? 2 : 1));
    }
  }

  void add(std::string_view line, int number) {
    const bool is_valid = is_utf8(line);
    (is_valid ? in_utf8 : in_others) += std::ranges::count_if(line, is_high);
    if (is_valid) return;
    if (first_line == 0) first_line = number;
    for (auto run = std::ranges::find_if(line, is_high); run != line.end();) {
      const auto end = std::find_if_not(run, line.end(), is_high);
      if (end - run >= 3 && std::count(run, end, *run) < end - run) {
        in_runs += end - run;
        if (first_run_line == 0) {
          first_run_line = number;
          first_run = line.substr(std::ranges::find_if(line, is_high) - line.begin());
        }
      }
      run = std::find_if(end, line.end(), is_high);
    }
  }
};

// What the same words would be in each encoding that the whole file is valid in.
std::vector<std::string> readings(std::string_view bytes, std::string_view words) {
  words = words.substr(0, std::min(kPreviewBytes, words.find('\t')));
  std::vector<std::string> found;
  for (const char* encoding : kCommonEncodings) {
    const auto whole = to_utf8(bytes, encoding);
    if (!whole || !whole->is_whole) continue;
    found.push_back(fmt::format("{} '{}'", encoding, to_utf8(words, encoding)->text));
  }
  return found;
}

Finding foreign_bytes(const std::string& name, std::string_view bytes, const Survey& survey) {
  Finding finding{.code = Code::EncodingUnknown,
                  .where = {.file = name, .line = survey.first_run_line},
                  .message = "this line is not UTF-8, and does not look like Windows-1252 either",
                  .fix = "pass --encoding NAME, or save the text as UTF-8"};
  if (survey.in_utf8 > survey.in_others) {
    finding.cause = "most of the text is UTF-8, so this line is damaged, or came from another file";
    finding.fix = "mend or remove the line";
  } else if (const auto found = readings(bytes, survey.first_run); !found.empty()) {
    finding.related.push_back({.note = fmt::format("it could be {}", fmt::join(found, ", "))});
  }
  return finding;
}

std::string converted(const std::string& name, std::string_view bytes, const Sourced<std::string>& encoding) {
  // After a slash, iconv takes options that would drop letters.
  auto conversion = encoding.value.find('/') == std::string::npos ? to_utf8(bytes, encoding.value) : std::nullopt;
  if (!conversion) {
    throw Fault({.code = Code::Usage,
                 .where = encoding.origin,
                 .message = fmt::format("there is no encoding '{}'", encoding.value),
                 .fix = fmt::format("name one that `iconv -l` lists, such as {}", fmt::join(kCommonEncodings, ", "))});
  }
  if (conversion->is_whole) return std::move(conversion->text);
  throw Fault({.code = Code::EncodingUnknown,
               .where = {.file = name, .line = static_cast<int>(std::ranges::count(conversion->text, '\n')) + 1},
               .message = fmt::format("this line is not {}", encoding.value),
               .fix = "mend the line, or name another encoding; with none, candor lists those that fit",
               .related = {{encoding.origin, "names the encoding"}}});
}

}  // namespace

TextFile decode_text(const std::string& name, std::string_view bytes,
                     const std::optional<Sourced<std::string>>& encoding, Findings& findings) {
  const bool is_wide = bytes.substr(0, 4).find('\0') != std::string_view::npos || bytes.starts_with("\xFF\xFE") ||
                       bytes.starts_with("\xFE\xFF");
  TextFile file(name, encoding ? converted(name, bytes, *encoding) : bytes);
  file.require_text();
  if (is_wide) return file;
  const Survey survey(bytes);
  if (encoding && survey.in_utf8 > 0 && survey.in_others == 0 && file.text() != TextFile(name, bytes).text()) {
    findings.add_grouped(name,
                         {.code = Code::EncodingUnknown,
                          .where = {.file = name},
                          .message = fmt::format("the text is read as {}, but it is valid UTF-8", encoding->value),
                          .fix = "leave the flag out",
                          .related = {{encoding->origin, "names the encoding"}},
                          .severity = Severity::Warning});
  }
  if (encoding || survey.in_others == 0) return file;
  if (3 * survey.in_runs > survey.in_others) throw Fault(foreign_bytes(name, bytes, survey));
  findings.add_grouped(name, {.code = Code::DefaultsChosen,
                              .where = {.file = name, .line = survey.first_line},
                              .message = "lines that are not UTF-8, such as this one, are read as Windows-1252",
                              .fix = "if its letters look wrong, pass --encoding, such as CP1250 or MACINTOSH"});
  return file;
}

}  // namespace candor
