#include "cli/invocation.h"

#include <fmt/format.h>

#include "cli/recipes.h"
#include "config/config_file.h"
#include "config/flags.h"
#include "formats/encoding.h"

namespace candor::cli {

std::optional<Invocation> read_invocation(const Recipe& recipe, Words flags, Findings& findings) {
  Invocation invocation{recipe, Config(recipe.options())};
  Config& config = invocation.config;
  invocation.arguments = read_flags(flags, config, findings);
  if (config.has("config")) {
    Config stored = read_config_file(config.text("config"), config.table(), findings);
    if (config.entries().contains("auto-batch-size")) stored.erase("batch-size");
    config.fill_from(stored);
  }
  if (findings.has_errors()) return std::nullopt;
  apply_encoding(config);
  recipe.translate(config, findings);
  note_idle_flags(config, findings);
  return invocation;
}

void refuse_extra_arguments(const Invocation& invocation, size_t most) {
  if (invocation.arguments.size() <= most) return;
  const std::string& word = invocation.arguments[most];
  std::error_code ignored;
  const bool may_be_data = most == 0 && std::filesystem::exists(word, ignored);
  throw usage_fault(fmt::format("'{}' belongs to no flag", word),
                    may_be_data ? fmt::format("put its flag before it, such as --{}",
                                              invocation.recipe.options().options.front().name)
                                : "put its flag before it, and quotes around a path with spaces");
}

void apply_encoding(const Config& config) {
  set_default_encoding(config.has("encoding")
                           ? std::optional(Encoding{config.text("encoding"), config.origin("encoding")})
                           : std::nullopt);
}

}  // namespace candor::cli
