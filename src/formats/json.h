#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "formats/json_fwd.h"

namespace candor {

// Never throws: file names need not be UTF-8, and a stray byte is written as the text \xNN.
std::string json_text(const Json& value, int indent = -1);

}  // namespace candor
