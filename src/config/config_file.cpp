#include "config/config_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <fstream>
#include <sstream>

#include "config/flags.h"
#include "formats/limits.h"
#include "formats/spelling.h"
#include "formats/unicode.h"

namespace candor {
namespace {

constexpr int64_t kFormat = 1;
constexpr std::string_view kFirstLine = "# The settings of a candor run. `--config` reads this file.";

Origin origin_of(const Path& path, const toml::source_region& region) {
  const bool one_line = region.begin.line == region.end.line && region.end.column > region.begin.column;
  return {.file = path.string(),
          .line = static_cast<int>(region.begin.line),
          .column = static_cast<int>(region.begin.column),
          .length = one_line ? static_cast<int>(region.end.column - region.begin.column) : 1};
}

toml::table parse(const Path& path) {
  const TextFile file = read_settings_text(path);
  const std::string_view text = file.text();
  if (const size_t deep = find_deep_nesting(text); deep != std::string_view::npos)
    throw nested_too_deep(file.origin_of(text.substr(deep, 1)), "TOML");
  toml::table document;
  try {
    document = toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Fault({.code = Code::FileMalformed,
                 .where = origin_of(path, error.source()),
                 .message = fmt::format("'{}' is not valid TOML", path.string()),
                 .cause = std::string(error.description()),
                 .fix = "write each setting as `name = value`, with text in quotes"});
  }
  require_known_format(path, document["format"].value_or(kFormat), kFormat);
  return document;
}

// As it would be typed after a flag.
std::string text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* number = node.as_integer()) return fmt::format("{}", number->get());
  if (const auto* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (const auto* list = node.as_array()) {
    std::vector<std::string> parts;
    for (const toml::node& item : *list) parts.push_back(text_of(item));
    return fmt::format("{}", fmt::join(parts, " "));
  }
  return node.is_table() ? "a table" : "a date";
}

void read_table(const toml::table& table, const Path& path, bool typed, Config& config, Findings& findings) {
  for (const auto& [key, node] : table) {
    if (typed && (key == "format" || key == "recipe" || key == "chosen")) continue;
    Origin origin = origin_of(path, node.source());
    origin.flag = fmt::format("--{}", key.str());
    try {
      set_by_key(config, key.str(), text_of(node), origin, typed);
    } catch (const Fault& fault) {
      findings.add(fault.finding());
    }
  }
}

bool is_path(const Config& config, std::string_view name) {
  return config.table().find(name)->type == Option::Type::File && !is_hub_name(config.text(name));
}

OptionValue stored_value(const Config& config, std::string_view name) {
  if (!is_path(config, name)) return config.value(name);
  Path path = std::filesystem::absolute(config.text(name));
  // The last name stays: a link's own name may say what kind of file it is.
  if (!path.has_filename()) path = path.parent_path();
  std::error_code error;
  const Path folder = std::filesystem::weakly_canonical(path.parent_path(), error);
  return with_bytes_escaped((error ? path : (folder / path.filename()).lexically_normal()).string());
}

void insert(toml::table& table, const std::string& name, const OptionValue& value) {
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
          toml::array list;
          for (const int64_t item : held) list.push_back(item);
          table.insert(name, list);
        } else {
          table.insert(name, held);
        }
      },
      value);
}

// toml++ prints 0.1 with seventeen digits.
std::string lines_of(const toml::table& table) {
  std::ostringstream text;
  for (const auto& [key, node] : table) {
    text << key.str() << " = ";
    if (node.is_floating_point()) {
      text << text_of(node);
    } else {
      text << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
    }
    text << '\n';
  }
  return text.str();
}

}  // namespace

Config read_config_file(const Path& path, const OptionTable& table, Findings& findings) {
  const toml::table document = parse(path);
  Config config(table);
  if (const toml::table* chosen = document["chosen"].as_table()) read_table(*chosen, path, false, config, findings);
  read_table(document, path, true, config, findings);
  for (auto [name, entry] : Config::Entries(config.entries())) {
    if (!is_path(config, name)) continue;
    entry.value = as_on_disk(path.parent_path() / config.text(name)).string();
    config.set(name, entry);
  }
  return config;
}

std::string config_file_text(const Config& config, std::string_view recipe) {
  toml::table typed;
  toml::table chosen;
  for (const Option& option : config.table().options) {
    if (option.role == Option::Role::Command || option.role == Option::Role::NoEffect) continue;
    if (!config.has(option.name)) continue;
    insert(config.typed(option.name) ? typed : chosen, std::string(option.name), stored_value(config, option.name));
  }
  return fmt::format("{}\nformat = {}\nrecipe = \"{}\"\n{}\n[chosen]\n{}", kFirstLine, kFormat, recipe, lines_of(typed),
                     lines_of(chosen));
}

std::string stored_recipe(const Path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line.starts_with(kFirstLine) ? parse(path)["recipe"].value_or(std::string()) : "";
}

}  // namespace candor
