#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "diag/origin.h"

namespace candor {

// One row feeds the flag, its TOML key and its help.
struct Option {
  enum class Type : std::uint8_t { Switch, Integer, Number, Size, Text, File, Integers };
  enum class Role : std::uint8_t {
    Setting,   // shapes the run's results
    Running,   // stored with the run, but free to change on a resume
    Command,   // about this command alone, and never stored
    NoEffect,  // accepted for an old command line; the help says why it does nothing
  };

  std::string_view name;  // "batch-size"; "batch_size" is accepted too
  Type type = Type::Switch;
  std::string_view help;
  std::string_view fallback;  // as it would be typed; empty if there is none
  double least = 0;
  double most = 1e9;
  std::vector<std::string_view> choices;
  Role role = Role::Setting;
  bool is_output = false;  // a File that is written, and not read
};

// A replaced tool's name for an option.
struct Alias {
  std::string_view spelling;  // without dashes
  std::string_view name;
  std::string_view implied_value;  // if not empty, the alias is a switch that sets this
};

struct OptionTable {
  std::vector<Option> options;
  std::vector<Alias> aliases;

  [[nodiscard]] const Option* find(std::string_view name) const;
  // A row of `other` replaces one of the same name.
  [[nodiscard]] OptionTable with(const OptionTable& other) const;
};

using OptionValue = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>>;

// Throws Fault: usage.
OptionValue parse_value(const Option& option, std::string_view text, const Origin& origin);
// As it would be typed.
std::string value_text(const OptionValue& value);

}  // namespace candor
