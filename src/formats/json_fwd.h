#pragma once

#include <nlohmann/json_fwd.hpp>

namespace candor {

using Json = nlohmann::ordered_json;

}  // namespace candor
