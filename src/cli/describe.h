#pragma once

#include <string>

#include "formats/json_fwd.h"

// Parts of a command's result, as text. Each is empty if the result lacks what it shows.
namespace candor::cli {

// The data, the model and its shapes, the memory and the time to expect.
std::string describe_check(const Json& result);
std::string describe_classes(const Json& result);

}  // namespace candor::cli
