#include "data/readers/split_names.h"

#include <array>

#include "formats/unicode.h"

namespace candor {

std::span<const std::string_view> spellings_of(Split split) {
  static constexpr auto kTrain = std::to_array<std::string_view>({"train", "training"});
  static constexpr auto kValidation =
      std::to_array<std::string_view>({"val", "validation", "valid", "validate", "dev"});
  static constexpr auto kTest = std::to_array<std::string_view>({"test", "testing"});
  if (split == Split::Train) return kTrain;
  if (split == Split::Validation) return kValidation;
  if (split == Split::Test) return kTest;
  return {};
}

std::optional<Split> split_named(std::string_view name) {
  const std::string lower = folded(name);
  for (const Split split : {Split::Train, Split::Validation, Split::Test}) {
    if (std::ranges::count(spellings_of(split), lower) > 0) return split;
  }
  return std::nullopt;
}

}  // namespace candor
