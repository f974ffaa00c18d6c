#pragma once

#include "engine/recipe.h"

// What every export says of itself.
namespace candor {

constexpr int64_t kExportFormat = 1;
constexpr const char* kDescriptionKey = "candor";

inline std::string export_description(const Recipe& recipe, const Json& spec) {
  return json_text({{"format", kExportFormat}, {"recipe", recipe.name()}, {"spec", spec}});
}

}  // namespace candor
