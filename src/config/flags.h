#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "diag/finding.h"

namespace candor {

// Reads `--name value`, `--name=value` and `-name value` into `config`, and returns the words that are not flags.
// A later flag replaces an earlier one. Reports every misuse and carries on.
std::vector<std::string> read_flags(std::span<const std::string> words, Config& config, Findings& findings);

struct Meaning {
  const OptionInfo* option = nullptr;  // null if no option is spelt that way
  std::string_view implied_value;
};
// Looks up the option that `key` names. `key` is a flag without its dashes.
Meaning meaning_of(const OptionTable& table, std::string_view key);

// Sets the option that `key` names; underscores and aliases are accepted. An alias that implies a value acts as a
// switch. Throws Fault: usage.
void set_by_key(Config& config, std::string_view key, std::string_view text, const Origin& origin,
                bool is_explicit = true);

// Returns the note that an explicit option has no effect.
Finding no_effect(const Config& config, const OptionInfo& option, std::string cause);

// Adds that note for each of `options` that is explicit.
void note_no_effect(const Config& config, std::initializer_list<OptionInfo> options, const std::string& cause,
                    Findings& findings);

// Adds that note for each explicit option whose role is NoEffect.
void note_idle_flags(const Config& config, Findings& findings);

// Adds that note for each explicit option that only `predict` uses.
void note_predict_flags(const Config& config, Findings& findings);

// Formats the table for --help.
std::string flags_help(const OptionTable& table);

}  // namespace candor
