#include "config/config.h"

#include <fmt/format.h>

#include <stdexcept>

namespace candor {

const OptionInfo& Config::row_of(const OptionInfo& option) const {
  const OptionInfo* row = table_.find(option.name);
  if (row == nullptr) throw std::logic_error(fmt::format("there is no option '{}'", option.name));
  return *row;
}

void Config::set(const OptionInfo& option, Entry entry) {
  entries_[std::string(row_of(option).name)] = std::move(entry);
}

void Config::forget(const OptionInfo& option) {
  if (!is_explicit(option)) erase(option);
}

void Config::forget_data() {
  for (const OptionInfo& option : table_.options) {
    if (option.describes_data) forget(option);
  }
}

void Config::choose_any(const OptionInfo& option, OptionValue value) {
  if (!entries_.contains(option.name)) set(option, {std::move(value), origin(option), /*is_explicit=*/false});
}

void Config::fill_from(const Config& base) {
  for (const auto& [name, entry] : base.entries_) {
    if (table_.find(name) != nullptr) entries_.try_emplace(name, entry);
  }
}

bool Config::is_explicit(const OptionInfo& option) const {
  const auto found = entries_.find(row_of(option).name);
  return found != entries_.end() && found->second.is_explicit;
}

bool Config::has(const OptionInfo& option) const {
  return !row_of(option).fallback.empty() || entries_.contains(option.name);
}

Origin Config::origin(const OptionInfo& option) const {
  const auto found = entries_.find(option.name);
  return found != entries_.end() ? found->second.origin : Origin{.flag = fmt::format("--{}", option.name)};
}

std::string Config::as_written(const OptionInfo& option) const {
  if (option.type == OptionType::Switch) return origin(option).flag;
  return fmt::format("{} {}", origin(option).flag, value_text(any_value(option)));
}

OptionValue Config::any_value(const OptionInfo& option) const {
  if (const auto found = entries_.find(option.name); found != entries_.end()) return found->second.value;
  if (!has(option)) throw std::logic_error(fmt::format("option '{}' has no value", option.name));
  return parse_value(row_of(option), row_of(option).fallback, origin(option));
}

std::optional<Sourced<Path>> Config::path(const FileOption& option) const {
  if (!has(option)) return std::nullopt;
  return Sourced<Path>{value(option), origin(option)};
}

Origin Config::file_origin(const FileOption& option) const {
  return {.file = value(option), .flag = origin(option).flag};
}

}  // namespace candor
