#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "diag/code.h"

namespace candor {

struct CatalogueEntry {
  Code code;
  std::string_view name;  // public: scripts match on it
  Severity severity;      // the default, which a finding may override
};

std::span<const CatalogueEntry> catalogue();
const CatalogueEntry& entry_of(Code code);
std::optional<Code> code_named(std::string_view name);
std::string_view name_of(Severity severity);

// Returns the Markdown of docs/findings/CODE.md.
std::string_view page_of(Code code);

}  // namespace candor
