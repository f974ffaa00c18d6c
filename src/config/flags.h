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
  const Option* option = nullptr;  // null if the table has none of that spelling
  std::string_view implied_value;
};
// `key` is a flag without its dashes.
Meaning meaning_of(const OptionTable& table, std::string_view key);

// Sets the option that `key` spells, with underscores or by an alias. `text` is ignored by an alias that implies a
// value. Throws Fault: usage.
void set_by_key(Config& config, std::string_view key, std::string_view text, const Origin& origin, bool typed = true);

// The note for a typed option that does nothing.
Finding no_effect(const Config& config, std::string_view name, std::string cause);

// That note for each of `names` that is typed.
void note_no_effect(const Config& config, std::initializer_list<std::string_view> names, const std::string& cause,
                    Findings& findings);

// One note for each typed option whose role is NoEffect.
void note_idle_flags(const Config& config, Findings& findings);

// The table's rows, for --help.
std::string flags_help(const OptionTable& table);

}  // namespace candor
