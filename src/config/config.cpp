#include "config/config.h"

#include <fmt/format.h>

#include <stdexcept>

namespace candor {

const Option& Config::option(std::string_view name) const {
  const Option* found = table_.find(name);
  if (found == nullptr) throw std::logic_error(fmt::format("there is no option '{}'", name));
  return *found;
}

void Config::set(std::string_view name, Entry entry) { entries_[std::string(option(name).name)] = std::move(entry); }

void Config::forget(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!typed(name)) erase(name);
  }
}

void Config::choose(std::string_view name, OptionValue value) {
  if (!entries_.contains(name)) set(name, {.value = std::move(value), .origin = origin(name), .typed = false});
}

void Config::fill_from(const Config& base) {
  for (const auto& [name, entry] : base.entries_) {
    if (table_.find(name) != nullptr) entries_.try_emplace(name, entry);
  }
}

bool Config::typed(std::string_view name) const {
  const auto found = entries_.find(option(name).name);
  return found != entries_.end() && found->second.typed;
}

bool Config::has(std::string_view name) const { return !option(name).fallback.empty() || entries_.contains(name); }

Origin Config::origin(std::string_view name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() ? found->second.origin : Origin{.flag = fmt::format("--{}", name)};
}

std::string Config::as_typed(std::string_view name) const {
  if (option(name).type == Option::Type::Switch) return origin(name).flag;
  return fmt::format("{} {}", origin(name).flag, value_text(value(name)));
}

OptionValue Config::value(std::string_view name) const {
  if (const auto found = entries_.find(name); found != entries_.end()) return found->second.value;
  if (!has(name)) throw std::logic_error(fmt::format("option '{}' has no value", name));
  return parse_value(option(name), option(name).fallback, origin(name));
}

std::optional<Sourced<Path>> Config::path(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  return Sourced<Path>{text(name), origin(name)};
}

}  // namespace candor
