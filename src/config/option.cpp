#include "config/option.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <ranges>
#include <sstream>

#include "diag/finding.h"
#include "diag/phrases.h"
#include "formats/unicode.h"

namespace candor {
namespace {

struct Reading {
  const OptionInfo& option;
  std::string_view text;
  const Origin& origin;

  [[noreturn]] void refuse(const std::string& wanted, const std::string& fix = "") const {
    throw Fault({.code = Code::Usage,
                 .where = origin,
                 .message = fmt::format("{} takes {}, not '{}'", origin.flag, wanted, text),
                 .fix = fix.empty() ? fmt::format("give it {}", wanted) : fix});
  }

  template <class T>
  [[nodiscard]] T number(std::string_view digits, std::string_view kind) const {
    T value{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    const auto real = static_cast<double>(value);
    if (error == std::errc() && end == digits.end() && real >= option.least && real <= option.most) return value;
    refuse(option.most >= 1e9 && real < option.most
               ? fmt::format("{} of {:g} or more", kind, option.least)
               : fmt::format("{} from {:g} to {:g}", kind, option.least, option.most));
  }

  [[nodiscard]] int64_t size() const {
    static const std::map<std::string, double> units = {
        {"", 1},     {"b", 1},    {"k", 1e3},   {"kb", 1e3},     {"m", 1e6},      {"mb", 1e6},     {"g", 1e9},
        {"gb", 1e9}, {"t", 1e12}, {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
    double count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    const auto unit = units.find(folded({end, text.end()}));
    const double bytes = error == std::errc() && unit != units.end() ? count * unit->second : 0;
    if (std::isnan(bytes) || bytes < 1 || bytes > 1e18) refuse("a size such as 512MB or 8GB");
    return std::llround(bytes);
  }

  [[nodiscard]] std::vector<int64_t> integers() const {
    std::string spaced(text);
    std::ranges::replace(spaced, ',', ' ');
    std::istringstream words(spaced);
    std::vector<int64_t> values;
    for (std::string word; words >> word;) values.push_back(number<int64_t>(word, "whole numbers"));
    return values;
  }

  [[nodiscard]] std::string choice() const {
    if (option.choices.empty()) return std::string(text);
    const std::vector<std::string> choices = option.choice_list();
    const auto found = std::ranges::find(choices, folded(text), folded);
    if (found != choices.end()) return *found;
    const auto similar = closest(text, choices);
    refuse(fmt::format("one of {}", fmt::join(choices, ", ")),
           similar ? fmt::format("did you mean '{}'?", *similar) : "");
  }
};

}  // namespace

std::vector<std::string> OptionInfo::choice_list() const {
  std::vector<std::string> list;
  for (const auto choice : std::views::split(choices, '|')) list.emplace_back(choice.begin(), choice.end());
  return list;
}

const OptionInfo* OptionTable::find(std::string_view name) const {
  const auto found = std::ranges::find(options, name, &OptionInfo::name);
  return found == options.end() ? nullptr : &*found;
}

OptionTable OptionTable::with(const OptionTable& other) const {
  OptionTable joined = other;
  std::ranges::copy_if(options, std::back_inserter(joined.options),
                       [&](const OptionInfo& option) { return other.find(option.name) == nullptr; });
  joined.aliases.insert(joined.aliases.end(), aliases.begin(), aliases.end());
  return joined;
}

OptionValue parse_value(const OptionInfo& option, std::string_view text, const Origin& origin) {
  const Reading reading{option, text, origin};
  switch (option.type) {
    case OptionType::Switch:
      if (text != "true" && text != "false") reading.refuse("true or false");
      return text == "true";
    case OptionType::Integer:
      return reading.number<int64_t>(text, "a whole number");
    case OptionType::Number:
      return reading.number<double>(text, "a number");
    case OptionType::Size:
      return reading.size();
    case OptionType::Integers:
      return reading.integers();
    case OptionType::Text:
    case OptionType::File:
      break;
  }
  return reading.choice();
}

std::string value_text(const OptionValue& value) {
  if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) return fmt::format("{}", fmt::join(*list, " "));
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

}  // namespace candor
