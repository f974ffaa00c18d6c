#include "weights/weight_file.h"

#include <fmt/format.h>

#include "formats/limits.h"
#include "formats/unicode.h"
#include "weights/readers.h"

namespace candor::weights {
namespace {

WeightFile read_any_format(const Path& path, const SharedBytes& file) {
  // Torch7 is tested first, because a table of 123 entries has a '{' at the same offset as safetensors does.
  if (is_torch7(file.bytes)) return read_torch7(path, file.bytes);
  if (is_safetensors(file.bytes)) return read_safetensors(file);
  if (is_zip(file.bytes)) return read_torch_zip(path, file.bytes);
  if (is_torch_stream(file.bytes)) return read_torch_stream(file);
  throw_foreign(file.bytes);
}

// A model's spec and vocabulary are stored as JSON strings, so their nesting depth is checked here.
void require_shallow_texts(const WeightFile& file) {
  for (const auto& [name, text] : file.texts) {
    const std::string_view content = trimmed(text);
    if ((content.starts_with('{') || content.starts_with('[')) && find_deep_nesting(content) != std::string_view::npos)
      throw_beyond_limit(fmt::format("its text {} nests over {} deep", shown(name), kDeepestNesting));
  }
}

}  // namespace

WeightFile read_weight_file(const Path& path) {
  return parse_file(path, [&](const SharedBytes& mapped) {
    WeightFile file = read_any_format(path, mapped);
    require_shallow_texts(file);
    return file;
  });
}

}  // namespace candor::weights
