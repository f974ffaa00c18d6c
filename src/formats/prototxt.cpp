#include "formats/prototxt.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "diag/finding.h"
#include "formats/limits.h"

namespace candor {
namespace {

constexpr int kDeepestMessage = 64;
constexpr int64_t kMostProtoFields = 500'000;
constexpr size_t kLongestProtoWord = 256;  // each item of a list has a copy of its name

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("_.+-").find(letter) != std::string_view::npos;
}

class ProtoParser {
 public:
  explicit ProtoParser(const TextFile& file) : file_(file), rest_(file.text()) {}

  ProtoField whole() {
    ProtoField root{.name = {"", {.file = file_.name()}}};
    read_fields(root, 0);
    if (!rest_.empty())
      fail(rest_.substr(0, 1), fmt::format("this '{}' closes nothing", rest_[0]),
           "remove it, or add the '{' that it belongs to");
    return root;
  }

 private:
  [[noreturn]] void fail(std::string_view part, std::string message, std::string fix) const {
    throw Fault({.code = Code::FileMalformed,
                 .where = file_.origin_of(part),
                 .message = std::move(message),
                 .fix = std::move(fix)});
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    if (rest_.empty()) fail(rest_, fmt::format("the file ends where {} should be", wanted), "complete it");
    size_t length = 1;
    while (length < rest_.size() && (static_cast<unsigned char>(rest_[length]) & 0xC0U) == 0x80U) ++length;
    const std::string_view letter = rest_.substr(0, length);
    std::string fix = "write fields as `name: value` or `name { ... }`, and texts in quotes";
    if (letter == "\u201C" || letter == "\u201D" || letter == "\u2018" || letter == "\u2019")
      fix = "use straight quotes";
    if (rest_.starts_with("//") || letter == "%") fix = "start comments with #";
    fail(letter, fmt::format("there is '{}' where {} should be", letter, wanted), fix);
  }

  // Text that was copied from a web page has no-break spaces.
  void skip_space() {
    while (!rest_.empty()) {
      if (rest_[0] == '#') {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (std::isspace(static_cast<unsigned char>(rest_[0])) != 0) {
        rest_.remove_prefix(1);
      } else if (rest_.starts_with("\u00A0")) {
        rest_.remove_prefix(2);
      } else {
        return;
      }
    }
  }

  bool is_next(std::string_view letters) {
    skip_space();
    return !rest_.empty() && letters.find(rest_[0]) != std::string_view::npos;
  }

  bool take(std::string_view letters) {
    if (!is_next(letters)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Sourced<std::string> word(std::string_view wanted) {
    skip_space();
    const std::string_view found(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    if (found.empty()) fail_expecting(wanted);
    if (found.size() > kLongestProtoWord) {
      throw beyond_limit(file_.origin_of(found),
                         fmt::format("this word has {} letters, and may have {}", found.size(), kLongestProtoWord),
                         "put a text in quotes, or name the right file");
    }
    rest_.remove_prefix(found.size());
    return file_.sourced(found);
  }

  // Reads the escape sequence after a backslash.
  char escape() {
    constexpr std::string_view kNamed = "abfnrtv\\'\"?";
    constexpr std::string_view kMeant = "\a\b\f\n\r\t\v\\'\"?";
    if (const size_t index = rest_.empty() ? std::string_view::npos : kNamed.find(rest_[0]);
        index != std::string_view::npos) {
      rest_.remove_prefix(1);
      return kMeant[index];
    }
    const bool is_hex = rest_.starts_with('x');
    const std::string_view digits = is_hex ? rest_.substr(1, 2) : rest_.substr(0, 3);
    unsigned code = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code, is_hex ? 16 : 8);
    if (error != std::errc())
      fail({rest_.data() - 1, 1}, "this backslash starts no escape", "in a path, write / in its place");
    rest_ = {end, rest_.end()};
    return static_cast<char>(code);
  }

  // Adjacent string literals are concatenated.
  Sourced<std::string> text() {
    const char* start = rest_.data();
    const char* end = start;
    std::string letters;
    while (is_next("\"'")) {
      const std::string_view quote = rest_.substr(0, 1);
      rest_.remove_prefix(1);
      while (!rest_.starts_with(quote)) {
        if (rest_.empty() || rest_[0] == '\n') fail(quote, "this quote is not closed on its line", "close it");
        const char letter = rest_[0];
        rest_.remove_prefix(1);
        letters += letter == '\\' ? escape() : letter;
      }
      rest_.remove_prefix(1);
      end = rest_.data();
    }
    return {std::move(letters), file_.origin_of({start, end})};
  }

  ProtoField value_of(const Sourced<std::string>& name, bool had_colon, int depth) {
    if (++count_ > kMostProtoFields) {
      throw beyond_limit(name.origin, fmt::format("the file has more than {} fields", kMostProtoFields),
                         "keep weights in a .caffemodel");
    }
    ProtoField field{.name = name};
    if (is_next("{<")) {
      const std::string_view opening = rest_.substr(0, 1);
      if (depth == kDeepestMessage) {
        throw beyond_limit(file_.origin_of(opening), fmt::format("messages nest more than {} deep", depth),
                           "close the earlier ones");
      }
      rest_.remove_prefix(1);
      field.value.origin = name.origin;
      read_fields(field, depth + 1);
      if (!take(opening == "{" ? "}" : ">"))
        fail(opening, fmt::format("the '{}' of {} is never closed", opening, name.value),
             "close it after its last field");
      return field;
    }
    if (!had_colon) fail_expecting(fmt::format("the ':' or '{{' after {}", name.value));
    field.kind = is_next("\"'") ? ProtoField::Kind::Text : ProtoField::Kind::Word;
    field.value = field.kind == ProtoField::Kind::Text ? text() : word("the value of " + name.value);
    return field;
  }

  void read_fields(ProtoField& message, int depth) {
    while (!is_next("}>") && !rest_.empty()) {
      const Sourced<std::string> name = word("the name of a field");
      const bool had_colon = take(":");
      if (!take("[")) {
        message.fields.push_back(value_of(name, had_colon, depth));
      } else if (!take("]")) {
        do {
          message.fields.push_back(value_of(name, had_colon, depth));
        } while (take(","));
        if (!take("]")) fail_expecting("the ']' of " + name.value);
      }
      take(",;");
    }
  }

  const TextFile& file_;
  std::string_view rest_;
  int64_t count_ = 0;
};

}  // namespace

ProtoField parse_prototxt(const TextFile& file) { return ProtoParser(file).whole(); }

std::string prototxt_line(const ProtoField& message) {
  std::string line;
  for (const ProtoField& field : message.fields) {
    line += (line.empty() ? "" : " ") + field.name.value;
    if (field.kind == ProtoField::Kind::Message) {
      line += fmt::format(" {{ {} }}", prototxt_line(field));
    } else if (field.kind == ProtoField::Kind::Word) {
      line += ": " + field.value.value;
    } else {
      line += ": '";
      for (const char letter : field.value.value) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool is_plain = byte >= ' ' && byte <= '~' && letter != '\'' && letter != '\\';
        line += is_plain ? std::string(1, letter) : fmt::format("\\{:03o}", byte);
      }
      line += '\'';
    }
  }
  return line;
}

}  // namespace candor
