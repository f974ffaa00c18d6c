#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "diag/origin.h"

namespace candor {

enum class OptionType : std::uint8_t { Switch, Integer, Number, Size, Text, File, Integers };

enum class OptionRole : std::uint8_t {
  Setting,   // affects the run's results
  Running,   // stored with the run, but free to change on a resume
  Command,   // applies to this command alone, and is never stored
  NoEffect,  // accepted for an old command line; the help says why it does nothing
};

// Describes an option: its flag, its TOML key and its help.
struct OptionInfo {
  std::string_view name;  // "batch-size"; "batch_size" is accepted too
  OptionType type = OptionType::Switch;
  std::string_view help;
  std::string_view fallback;  // the default, written as on the command line; empty if there is none
  double least = 0;
  double most = 1e9;
  std::string_view choices;  // as "sgd|adam"; empty if any text will do
  OptionRole role = OptionRole::Setting;
  bool is_output = false;       // a File that is written, and not read
  bool describes_data = false;  // a run's stored value is dropped when `eval` is given other data
  bool is_for_predict = false;  // `train`, `check` and `export` note that it has no effect

  [[nodiscard]] std::vector<std::string> choice_list() const;
  constexpr bool operator==(const OptionInfo& other) const { return name == other.name; }
};

// An option whose value is a T. Config takes these constants, so a wrong name or type fails to compile.
template <class T>
struct Option : OptionInfo {
  constexpr explicit Option(const OptionInfo& info) : OptionInfo(info) {
    if (type != OptionType::Switch) return;
    if (std::is_same_v<T, int64_t>) type = OptionType::Integer;
    if (std::is_same_v<T, double>) type = OptionType::Number;
    if (std::is_same_v<T, std::string>) type = OptionType::Text;
    if (std::is_same_v<T, std::vector<int64_t>>) type = OptionType::Integers;
  }
};
using TextOption = Option<std::string>;

// Its value is a path or, for weights, "hf:OWNER/NAME".
struct FileOption : TextOption {
  constexpr explicit FileOption(const OptionInfo& info) : TextOption(info) { type = OptionType::File; }
};

// The name that an option has in the tool that a recipe replaces.
struct Alias {
  std::string_view spelling;  // without dashes
  OptionInfo option;
  std::string_view implied_value;  // if not empty, the alias is a switch that sets this
};

struct OptionTable {
  std::vector<OptionInfo> options;
  std::vector<Alias> aliases;

  [[nodiscard]] const OptionInfo* find(std::string_view name) const;
  // Merges two tables. A row of `other` replaces the row of the same name.
  [[nodiscard]] OptionTable with(const OptionTable& other) const;
};

using OptionValue = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>>;

// Throws Fault: usage.
OptionValue parse_value(const OptionInfo& option, std::string_view text, const Origin& origin);
// Formats a value as it would be written on the command line.
std::string value_text(const OptionValue& value);

}  // namespace candor
