#include "formats/encoding.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "formats/unicode.h"

namespace candor {
namespace {

std::optional<Encoding> flag_encoding;
std::mutex warnings_mutex;
std::set<std::string> warned_files;
std::vector<Finding> encoding_warnings;

struct Conversion {
  std::string text;
  size_t bytes_read = 0;  // up to the first invalid byte
};

// Returns nullopt for an unknown encoding. A slash is refused, because iconv reads options such as //IGNORE after it.
std::optional<Conversion> run_iconv(std::string_view bytes, const std::string& from, const std::string& to) {
  if (from.empty() || from.find('/') != std::string::npos) return std::nullopt;
  iconv_t opened = iconv_open(to.c_str(), from.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  Conversion conversion;
  char* source = const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  const auto convert = [&](char** input) {
    std::array<char, 4096> buffer{};
    char* target = buffer.data();
    size_t room = buffer.size();
    const bool goes_on = iconv(converter.get(), input, &left, &target, &room) != SIZE_MAX || errno == E2BIG;
    conversion.text.append(buffer.data(), target);
    return goes_on;
  };
  while (left > 0 && convert(&source)) {
  }
  conversion.bytes_read = bytes.size() - left;
  convert(nullptr);  // some encodings hold the last letter back, in case an accent follows
  return conversion;
}

std::optional<Conversion> to_utf8(std::string_view bytes, const std::string& encoding) {
  if (const std::string name = folded(encoding); name != "utf-8" && name != "utf8")
    return run_iconv(bytes, encoding, kUtf8.value);
  const size_t valid = utf8_prefix_size(bytes);
  return Conversion{std::string(bytes.substr(0, valid)), valid};
}

std::optional<Encoding> marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  constexpr auto kMarks = std::to_array<std::pair<std::string_view, const char*>>({{"\xEF\xBB\xBF", "UTF-8"},
                                                                                   {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                                                   {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                                                   {"\xFF\xFE", "UTF-16LE"},
                                                                                   {"\xFE\xFF", "UTF-16BE"}});
  for (const auto& [mark, name] : kMarks) {
    if (bytes.starts_with(mark)) return Encoding{name, {}};
  }
  return std::nullopt;
}

void warn_of_valid_utf8(const std::string& file, const Encoding& encoding) {
  const std::scoped_lock lock(warnings_mutex);
  if (!warned_files.insert(file).second) return;
  encoding_warnings.push_back(
      {.code = Code::EncodingUnknown,
       .where = {.file = file},
       .message = fmt::format("the text is read as {}, but it is valid UTF-8", encoding.value),
       .fix = "if its letters look wrong, leave the flag out, or save the file with a byte order mark",
       .related = {{encoding.origin, "names the encoding"}},
       .severity = Severity::Warning});
}

}  // namespace

void set_default_encoding(const std::optional<Encoding>& encoding) {
  if (encoding && !to_utf8("", encoding->value)) {
    throw Fault({.code = Code::Usage,
                 .where = encoding->origin,
                 .message = fmt::format("there is no encoding '{}'", encoding->value),
                 .fix = "name one that `iconv -l` lists, such as CP1252, CP1251, CP932 or GB18030"});
  }
  flag_encoding = encoding;
}

const std::optional<Encoding>& default_encoding() { return flag_encoding; }

std::string decode_text(const std::string& file, std::string_view bytes, const std::optional<Encoding>& stated) {
  const std::optional<Encoding> marked = marked_encoding(bytes);
  const bool is_by_flag = !marked && !stated && flag_encoding;
  const Encoding encoding = marked.value_or(stated.value_or(flag_encoding.value_or(kUtf8)));
  Conversion conversion = to_utf8(bytes, encoding.value).value_or(Conversion());
  if (conversion.bytes_read == bytes.size()) {
    if (is_by_flag && conversion.text != bytes && is_utf8(bytes) && bytes.find('\0') == std::string_view::npos)
      warn_of_valid_utf8(file, encoding);
    return std::move(conversion.text);
  }
  Finding finding{.code = Code::EncodingUnknown,
                  .where = {.file = file, .line = static_cast<int>(count_lines(conversion.text))},
                  .message = fmt::format("this line is not {}", encoding.value),
                  .fix =
                      "pass --encoding NAME, such as CP1252 (Western), CP1250 (Central European), CP1251 (Cyrillic), "
                      "CP932 (Japanese) or GB18030 (Chinese); or save the file as UTF-8"};
  if (is_by_flag) {
    finding.fix = "mend the line, or pass another --encoding";
    finding.related.push_back({encoding.origin, "names the encoding"});
  } else if (marked || stated) {
    finding.cause = fmt::format("the file's {} says that it is, and that outranks --encoding",
                                marked ? "byte order mark" : "format");
    finding.fix = "mend the line, or save the file again in that encoding";
    if (!encoding.origin.file.empty()) finding.related.push_back({encoding.origin, "names the encoding"});
  }
  throw Fault(std::move(finding));
}

std::string decode_leniently(std::string_view bytes) {
  if (const auto marked = marked_encoding(bytes); marked && marked->value != kUtf8.value)
    return to_utf8(bytes, marked->value).value().text;
  std::string text;
  while (!bytes.empty()) {
    const size_t valid = utf8_prefix_size(bytes);
    text.append(bytes.substr(0, valid)).append(valid < bytes.size() ? "\ufffd" : "");
    bytes.remove_prefix(std::min(valid + 1, bytes.size()));
  }
  return text;
}

std::optional<std::string> convert_text(std::string_view bytes, const std::string& from, const std::string& to) {
  std::optional<Conversion> conversion = run_iconv(bytes, from, to);
  if (!conversion || conversion->bytes_read < bytes.size()) return std::nullopt;
  return std::move(conversion->text);
}

std::vector<Finding> take_encoding_warnings() {
  const std::scoped_lock lock(warnings_mutex);
  return std::exchange(encoding_warnings, {});
}

}  // namespace candor
