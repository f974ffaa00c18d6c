#include "formats/json_document.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "diag/finding.h"
#include "formats/json.h"
#include "formats/limits.h"
#include "formats/unicode.h"

namespace candor {
namespace {

[[noreturn]] void throw_malformed(Origin where, std::string message, std::string fix, std::string cause = "") {
  throw Fault({.code = Code::FileMalformed,
               .where = std::move(where),
               .message = std::move(message),
               .cause = std::move(cause),
               .fix = std::move(fix)});
}

std::string_view name_of(JsonKind kind) {
  constexpr std::array kNames = {"null", "true or false", "a number", "a string", "a list", "an object"};
  return kNames.at(static_cast<size_t>(kind));
}

// Returns the parser's message without the position and the token, which may be as long as the file.
std::string reason_in(std::string_view report) {
  const size_t dash = report.find(" - ");
  report.remove_prefix(dash == std::string_view::npos ? report.find("] ") + 2 : dash + 3);
  return std::string(report.substr(0, std::min<size_t>(report.find("; last read"), 120)));
}

}  // namespace

// The SAX parser reports tokens without positions, so this class tracks them by scanning the accepted text.
class JsonDocument::Indexer : public Json::json_sax_t {
 public:
  explicit Indexer(JsonDocument& document) : file_(document.file_), text_(file_.text()), nodes_(document.nodes_) {}

  bool null() override { return add_word(); }
  bool boolean(bool) override { return add_word(); }
  bool number_integer(int64_t) override { return add_word(); }
  bool number_unsigned(uint64_t) override { return add_word(); }
  bool number_float(double, const std::string&) override { return add_word(); }
  bool string(std::string&) override { return add_string(); }
  bool key(std::string&) override { return add_string(); }
  bool binary(Json::binary_t&) override { return false; }
  bool start_object(size_t) override { return open(); }
  bool start_array(size_t) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(size_t bytes_read, const std::string&, const Json::exception& error) override {
    if (bytes_read > text_.size()) {
      const std::string_view content = trimmed(text_);
      if (content.empty()) throw_malformed({.file = file_.name()}, "the file is empty", "write it again");
      throw_malformed(file_.origin_of(content.substr(content.size() - 1)), "the JSON ends before it is complete",
                      "restore the end of the file, or close its open quotes and brackets");
    }
    const size_t last = std::max<size_t>(bytes_read, 1) - 1;
    const size_t start = std::min(next_token(), last);
    const std::string_view before = trimmed(text_.substr(0, start));
    if (before.ends_with(',') && (text_[start] == '}' || text_[start] == ']')) {
      throw_malformed(file_.origin_of(before.substr(before.size() - 1)), "JSON allows no comma after the last item",
                      "remove the comma");
    }
    throw_malformed(file_.origin_of(text_.substr(start, last + 1 - start)), "this is not valid JSON",
                    fix_for(text_[start]), reason_in(error.what()));
  }

 private:
  static std::string fix_for(char first) {
    if (first == '/' || first == '#') return "remove the comment: JSON has none";
    if (first == '\'' || first == '\xE2') return "put strings in straight double quotes";
    return "correct the syntax here";
  }

  [[nodiscard]] size_t next_token() const { return text_.find_first_not_of(" \t\n,:", cursor_); }

  bool add(size_t start, size_t end) {
    nodes_.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(end - start)});
    cursor_ = end;
    return true;
  }

  bool add_word() {
    const size_t start = next_token();
    return add(start, std::min(text_.find_first_of(" \t\n,:]}[{\"", start), text_.size()));
  }

  bool add_string() {
    const size_t start = next_token();
    size_t end = start + 1;
    while (text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
    return add(start, end + 1);
  }

  bool open() {
    const size_t start = next_token();
    if (open_.size() == kDeepestNesting) throw nested_too_deep(file_.origin_of(text_.substr(start, 1)), "JSON");
    open_.push_back(nodes_.size());
    return add(start, start + 1);
  }

  bool close() {
    nodes_[open_.back()].extent = nodes_.size() - open_.back() - 1;
    open_.pop_back();
    cursor_ = next_token() + 1;
    return true;
  }

  const TextFile& file_;
  std::string_view text_;
  std::deque<Node>& nodes_;
  std::vector<size_t> open_;
  size_t cursor_ = 0;
};

JsonDocument::JsonDocument(TextFile file) : file_(std::move(file)) {
  if (file_.text().size() > std::numeric_limits<uint32_t>::max()) {
    throw beyond_limit({.file = file_.name()}, "the JSON is larger than 4 GB", "make it smaller");
  }
  Indexer indexer(*this);
  Json::sax_parse(file_.text(), &indexer);
}

JsonKind JsonValue::kind() const {
  switch (document_->file_.text()[document_->nodes_[index_].offset]) {
    case '{':
      return JsonKind::Object;
    case '[':
      return JsonKind::List;
    case '"':
      return JsonKind::String;
    case 'n':
      return JsonKind::Null;
    case 't':
    case 'f':
      return JsonKind::Boolean;
    default:
      return JsonKind::Number;
  }
}

std::string_view JsonValue::token() const {
  const auto& node = document_->nodes_[index_];
  return std::string_view(document_->file_.text()).substr(node.offset, kind() < JsonKind::List ? node.extent : 1);
}

JsonValue JsonValue::next() const {
  return {document_, index_ + 1 + (kind() < JsonKind::List ? 0 : document_->nodes_[index_].extent)};
}

Origin JsonValue::origin() const { return document_->file_.origin_of(token()); }

std::string JsonValue::text() const {
  const std::string_view written = token();
  if (kind() != JsonKind::String) return std::string(written);
  if (written.find('\\') != std::string_view::npos) return Json::parse(written).get<std::string>();
  return std::string(written.substr(1, written.size() - 2));
}

std::optional<double> JsonValue::number() const {
  if (kind() != JsonKind::Number) return std::nullopt;
  const std::string_view written = token();
  double value = 0;  // stays 0 on underflow; the parser has already rejected overflows
  std::from_chars(written.data(), written.data() + written.size(), value);
  return value;
}

std::vector<JsonValue> JsonValue::items() const {
  std::vector<JsonValue> result;
  if (kind() != JsonKind::List) return result;
  const uint32_t end = next().index_;
  for (JsonValue item(document_, index_ + 1); item.index_ < end; item = item.next()) result.push_back(item);
  return result;
}

std::vector<std::pair<JsonValue, JsonValue>> JsonValue::members() const {
  std::vector<std::pair<JsonValue, JsonValue>> result;
  if (kind() != JsonKind::Object) return result;
  const uint32_t end = next().index_;
  for (JsonValue key(document_, index_ + 1); key.index_ < end; key = key.next().next()) {
    result.emplace_back(key, key.next());
  }
  return result;
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  std::optional<JsonValue> found;
  for (const auto& [name, value] : members()) {
    if (name.text() != key) continue;
    if (found) {
      throw Fault({.code = Code::FileMalformed,
                   .where = name.origin(),
                   .message = fmt::format("\"{}\" is given twice in one object", key),
                   .fix = "keep one of them",
                   .related = {{found->origin(), "its first value"}}});
    }
    found = value;
  }
  return found && found->kind() != JsonKind::Null ? found : std::nullopt;
}

void JsonValue::expect(JsonKind wanted, std::string_view what) const {
  if (kind() == wanted) return;
  throw_malformed(origin(), fmt::format("{} is {}, not {}", what, name_of(kind()), name_of(wanted)),
                  fmt::format("make it {}", name_of(wanted)));
}

JsonValue JsonValue::at(std::string_view key, JsonKind wanted) const {
  const std::optional<JsonValue> value = find(key);
  if (!value) {
    throw_malformed(origin(), fmt::format("this object has no \"{}\"", key),
                    fmt::format("add \"{}\" with {}", key, name_of(wanted)));
  }
  if (value->kind() != wanted) value->expect(wanted, fmt::format("\"{}\"", key));
  return *value;
}

}  // namespace candor
