#include "formats/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "formats/unicode.h"

namespace candor {
namespace {

std::string decomposed(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> mapped(
      utf8proc_NFD(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), std::free);
  return mapped ? reinterpret_cast<const char*>(mapped.get()) : name;
}

bool is_on_disk(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

}  // namespace

Path as_on_disk(const Path& path) {
  std::string text = path.string();
  const bool is_plain = std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80 && byte != '\\'; });
  if (is_plain || is_on_disk(path)) return path;
  std::ranges::replace(text, '\\', '/');
  Path found;
  for (const Path& part : Path(text)) {
    const std::array spellings = {part.string(), normalized(part.string()), decomposed(part.string())};
    const auto* name = std::ranges::find_if(spellings, [&](const auto& each) { return is_on_disk(found / each); });
    if (name == spellings.end()) return path;
    found /= *name;
  }
  return found;
}

}  // namespace candor
