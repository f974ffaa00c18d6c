#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "config/option.h"
#include "formats/files.h"

namespace candor {

// The options of one command. A value was typed (as a flag or a TOML key), or chosen by candor to suit the data,
// or else is the table's fallback. Asking for a name that the table lacks is a bug, and throws std::logic_error.
class Config {
 public:
  struct Entry {
    OptionValue value;
    Origin origin;  // `flag` is spelt as it was typed
    bool typed = true;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  explicit Config(OptionTable table) : table_(std::move(table)) {}

  [[nodiscard]] const OptionTable& table() const { return table_; }
  [[nodiscard]] const Entries& entries() const { return entries_; }

  void set(std::string_view name, Entry entry);
  void erase(std::string_view name) { entries_.erase(std::string(name)); }
  // Erases those that were not typed, such as what a run stored about its own data.
  void forget(std::initializer_list<std::string_view> names);
  // Takes effect only if nothing was typed or chosen yet.
  void choose(std::string_view name, OptionValue value);
  // Takes from `base` what this lacks and has a row for.
  void fill_from(const Config& base);

  [[nodiscard]] bool typed(std::string_view name) const;
  // Whether there is a value from any source.
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] Origin origin(std::string_view name) const;
  // "--n_classes 51", for messages.
  [[nodiscard]] std::string as_typed(std::string_view name) const;

  [[nodiscard]] OptionValue value(std::string_view name) const;
  [[nodiscard]] bool is_on(std::string_view name) const { return has(name) && std::get<bool>(value(name)); }
  [[nodiscard]] int64_t integer(std::string_view name) const { return std::get<int64_t>(value(name)); }
  [[nodiscard]] double number(std::string_view name) const { return std::get<double>(value(name)); }
  [[nodiscard]] std::string text(std::string_view name) const { return std::get<std::string>(value(name)); }
  [[nodiscard]] std::vector<int64_t> integers(std::string_view name) const {
    return std::get<std::vector<int64_t>>(value(name));
  }
  [[nodiscard]] std::optional<Sourced<Path>> path(std::string_view name) const;

 private:
  [[nodiscard]] const Option& option(std::string_view name) const;

  OptionTable table_;
  Entries entries_;
};

// "hf:OWNER/NAME" stands where a path may, but is none.
inline bool is_hub_name(std::string_view text) { return text.starts_with("hf:"); }

}  // namespace candor
