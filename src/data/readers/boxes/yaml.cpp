#include "data/readers/boxes/yaml.h"

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>

#include "diag/phrases.h"
#include "formats/limits.h"
#include "formats/numbers.h"

namespace candor::detect {

YAML::Node read_yaml_map(const Path& file, std::string fix) {
  Finding fault{.code = Code::FileMalformed,
                .where = {.file = file.string()},
                .message = fmt::format("'{}' is not a YAML file of keys", file.string()),
                .fix = std::move(fix)};
  try {
    const YAML::Node root = YAML::Load(read_settings_text(file).text());
    if (root.IsMap() || root.IsNull()) return root;
  } catch (const YAML::DeepRecursion&) {
    throw nested_too_deep({.file = file.string()}, "YAML");
  } catch (const YAML::Exception& error) {
    fault.where.line = error.mark.line + 1;
    fault.cause = error.msg;
  }
  throw Fault(fault);
}

std::vector<Sourced<std::string>> yaml_texts(const Path& file, const YAML::Node& node) {
  if (!node || node.IsNull()) return {};
  std::vector<Sourced<std::string>> texts(node.IsScalar() ? 1 : node.size());
  size_t bytes = 0;
  const auto take = [&](std::optional<int64_t> index, const YAML::Node& key, const YAML::Node& value) {
    if (!index || *index >= std::ssize(texts) || !texts[*index].origin.file.empty() || !value.IsScalar()) {
      throw Fault({.code = Code::FileMalformed,
                   .where = yaml_origin(file, key),
                   .message = value.IsScalar() ? fmt::format("the keys must be 0 to {}, each once, and one is '{}'",
                                                             texts.size() - 1, key.Scalar())
                                               : "this entry has no text",
                   .fix = "write a list such as [cat, dog], or a map such as {0: cat, 1: dog}"});
    }
    // Aliases let a small file repeat a long text many times.
    bytes += value.Scalar().size();
    if (bytes > kMostSettingsBytes) throw too_many_aliases(file);
    texts[*index] = {value.Scalar(), yaml_origin(file, value)};
  };
  if (node.IsScalar()) take(0, node, node);
  for (int64_t index = 0; const auto& entry : node)
    node.IsMap() ? take(whole_number(entry.first.Scalar()), entry.first, entry.second) : take(index++, entry, entry);
  return texts;
}

Fault too_many_aliases(const Path& file) {
  return beyond_limit(
      {.file = file.string()},
      fmt::format("the aliases in '{}' unfold to more than {}", file.string(), bytes_text(kMostSettingsBytes)),
      "write each key once, with its value");
}

Origin yaml_origin(const Path& file, const YAML::Node& node) {
  return {.file = file.string(),
          .line = node.Mark().line + 1,
          .column = node.Mark().column + 1,
          .length = static_cast<int>(node.Scalar().size())};
}

}  // namespace candor::detect
