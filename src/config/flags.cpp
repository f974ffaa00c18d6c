#include "config/flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "diag/phrases.h"

namespace candor {
namespace {

std::string hyphenated(std::string_view key) {
  std::string name(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

// Suggests flags for an unknown `name`: the closest spelling, or else those that contain it ("batch" in "batch-size").
std::vector<std::string> flags_like(const OptionTable& table, const std::string& name) {
  constexpr size_t kShortestPart = 3;
  constexpr size_t kMostOffered = 3;
  std::vector<std::string> known = {"help"};
  std::vector<std::string> beginning;
  std::vector<std::string> containing;
  for (const OptionInfo& option : table.options) {
    known.emplace_back(option.name);
    if (name.size() < kShortestPart || option.role == OptionRole::NoEffect) continue;
    if (option.name.starts_with(name)) beginning.emplace_back(option.name);
    if (known.back().find("-" + name) != std::string::npos) containing.emplace_back(option.name);
  }
  // Old spellings are tried second, because using one also selects the old tool's defaults.
  std::vector<std::string> old;
  old.reserve(table.aliases.size());
  for (const Alias& alias : table.aliases) old.emplace_back(alias.spelling);
  for (const auto* names : {&known, &old}) {
    if (const auto similar = closest(name, *names); similar && *similar != name) return {*similar};
  }
  const std::vector<std::string>& parts = beginning.empty() ? containing : beginning;
  return parts.size() <= kMostOffered ? parts : std::vector<std::string>();
}

// Maps the names that other trainers use for common flags to candor's.
std::optional<std::string> usual_synonym(const OptionTable& table, std::string_view name) {
  static const std::map<std::string, std::set<std::string_view>> synonyms = {
      {"batch-size", {"bs", "batch"}},
      {"device", {"cuda", "cpu"}},
      {"epochs", {"num-epochs", "n-epochs", "max-epochs"}},
      {"gpus", {"gpu"}},
      {"lr", {"learning-rate"}},
      {"max-steps", {"steps"}},
      {"n-classes", {"num-classes"}},
      {"out", {"output", "output-dir", "out-dir", "o"}},
      {"overwrite", {"force"}},
      {"pretrain-path", {"pretrained"}},
      {"workers", {"num-workers"}}};
  for (const auto& [flag, others] : synonyms) {
    if (others.contains(name) && table.find(flag) != nullptr) return flag;
  }
  return std::nullopt;
}

Finding unknown_flag(const OptionTable& table, std::string_view key, const Origin& origin) {
  const std::string name = hyphenated(key);
  const auto synonym = usual_synonym(table, name);
  const std::vector<std::string> similar = synonym ? std::vector{*synonym} : flags_like(table, name);
  return {.code = Code::Usage,
          .where = origin,
          .message = fmt::format("{} is not a flag of this command", origin.flag),
          .fix = similar.empty() ? "--help lists the flags"
                                 : fmt::format("did you mean --{}?", fmt::join(similar, " or --"))};
}

// "-" is standard input, and "-1" a number.
bool is_flag(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && std::isdigit(static_cast<unsigned char>(word[1])) == 0 && word[1] != '.';
}

// Takes the words after a flag that make up its value.
std::string take_value(const OptionInfo& option, std::span<const std::string>& rest, const Origin& origin) {
  if (option.type == OptionType::Switch) return "true";
  const auto has_more = [&] { return !rest.empty() && !is_flag(rest.front()); };
  if (!has_more()) {
    throw Fault({.code = Code::Usage,
                 .where = origin,
                 .message = fmt::format("{} needs a value", origin.flag),
                 .fix = fmt::format("give it one: {}", option.help)});
  }
  std::vector<std::string> parts;
  // A text option whose `least` is two or more takes a list of that many words.
  const bool is_list = option.type == OptionType::Integers || (option.type == OptionType::Text && option.least > 1);
  while (has_more() && (parts.empty() || is_list)) {
    parts.push_back(rest.front());
    rest = rest.subspan(1);
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

void read_flag(std::string_view word, std::span<const std::string>& rest, Config& config) {
  const size_t equals = word.find('=');
  const Origin origin{.flag = std::string(word.substr(0, equals))};
  const std::string_view key = std::string_view(origin.flag).substr(word.starts_with("--") ? 2 : 1);
  const Meaning meaning = meaning_of(config.table(), key);
  if (equals != std::string_view::npos) {
    set_by_key(config, key, word.substr(equals + 1), origin);
  } else if (meaning.option == nullptr) {
    if (!rest.empty() && !is_flag(rest.front())) rest = rest.subspan(1);  // skip its value, to avoid a second error
    throw Fault(unknown_flag(config.table(), key, origin));
  } else {
    set_by_key(config, key, meaning.implied_value.empty() ? take_value(*meaning.option, rest, origin) : "true", origin);
  }
}

std::string placeholder(const OptionInfo& option) {
  constexpr std::array<std::string_view, 7> kByType = {"", " N", " X", " SIZE", " NAME", " PATH", " N..."};
  if (!option.choices.empty()) return fmt::format(" {}", option.choices);
  return std::string(kByType.at(static_cast<size_t>(option.type)));
}

}  // namespace

Meaning meaning_of(const OptionTable& table, std::string_view key) {
  const std::string name = hyphenated(key);
  for (const Alias& alias : table.aliases) {
    if (hyphenated(alias.spelling) == name) return {table.find(alias.option.name), alias.implied_value};
  }
  return {table.find(name)};
}

void set_by_key(Config& config, std::string_view key, std::string_view text, const Origin& origin, bool is_explicit) {
  const Meaning meaning = meaning_of(config.table(), key);
  if (meaning.option == nullptr) throw Fault(unknown_flag(config.table(), key, origin));
  if (!meaning.implied_value.empty()) {
    if (!std::get<bool>(parse_value({.type = OptionType::Switch}, text, origin))) return;
    text = meaning.implied_value;
  }
  if (meaning.option->type == OptionType::File && text.empty()) {  // the old tools' way to say "none"
    config.erase(*meaning.option);
    return;
  }
  // "--X auto" stands for the switch --auto-X, where there is one.
  if (const OptionInfo* automatic = config.table().find(fmt::format("auto-{}", meaning.option->name));
      automatic != nullptr && text == "auto") {
    config.erase(*meaning.option);
    config.set(*automatic, {true, origin, is_explicit});
    return;
  }
  config.set(*meaning.option, {parse_value(*meaning.option, text, origin), origin, is_explicit});
}

std::vector<std::string> read_flags(std::span<const std::string> words, Config& config, Findings& findings) {
  std::vector<std::string> positional;
  while (!words.empty()) {
    const std::string& word = words.front();
    words = words.subspan(1);
    if (word == "--") {
      positional.insert(positional.end(), words.begin(), words.end());
      break;
    }
    try {
      if (is_flag(word)) {
        read_flag(word, words, config);
      } else {
        positional.push_back(word);
      }
    } catch (const Fault& fault) {
      findings.add(fault.finding());
    }
  }
  return positional;
}

Finding no_effect(const Config& config, const OptionInfo& option, std::string cause) {
  return {.code = Code::FlagNoEffect,
          .where = config.origin(option),
          .message = fmt::format("{} has no effect", config.origin(option).flag),
          .cause = std::move(cause),
          .fix = "leave it out"};
}

void note_no_effect(const Config& config, std::initializer_list<OptionInfo> options, const std::string& cause,
                    Findings& findings) {
  for (const OptionInfo& option : options) {
    if (config.is_explicit(option)) findings.add(no_effect(config, option, cause));
  }
}

void note_idle_flags(const Config& config, Findings& findings) {
  for (const OptionInfo& option : config.table().options) {
    if (option.role == OptionRole::NoEffect) note_no_effect(config, {option}, std::string(option.help), findings);
  }
}

void note_predict_flags(const Config& config, Findings& findings) {
  for (const OptionInfo& option : config.table().options) {
    if (option.is_for_predict) note_no_effect(config, {option}, "it is for `candor predict`", findings);
  }
}

std::string flags_help(const OptionTable& table) {
  constexpr size_t kFlagColumns = 30;
  std::string help;
  for (const OptionInfo& option : table.options) {
    if (option.role == OptionRole::NoEffect) continue;
    std::string flag = fmt::format("--{}{}", option.name, placeholder(option));
    if (flag.size() > kFlagColumns) flag += "\n" + std::string(kFlagColumns + 2, ' ');
    help += fmt::format("  {:<{}} {}", flag, kFlagColumns, option.help);
    if (!option.fallback.empty()) help += fmt::format(" ({})", option.fallback);
    help += '\n';
  }
  return help;
}

}  // namespace candor
