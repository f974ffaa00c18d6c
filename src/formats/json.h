#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "formats/json_fwd.h"

namespace candor {

// Serialises JSON without throwing. File names need not be UTF-8, so each invalid byte is written as the text \xNN.
std::string json_text(const Json& value, int indent = -1);

}  // namespace candor
