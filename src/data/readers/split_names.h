#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "data/sample.h"

namespace candor {

// The names that a split's folder, file or cell may have, with the usual one first.
std::span<const std::string_view> spellings_of(Split split);
// Ignores case.
std::optional<Split> split_named(std::string_view name);

}  // namespace candor
