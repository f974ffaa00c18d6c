#pragma once

#include <string>

#include "formats/json_fwd.h"

// Parts of a command's result, as text. Each is empty if the result lacks what it shows.
namespace candor::cli {

// The data, the model and its shapes, the memory and the time to expect.
std::string describe_check(const Json& result);
std::string describe_classes(const Json& result);

// A line with the 95% interval of each main metric, or nothing if the result has none.
std::string describe_interval(const Json& result);

}  // namespace candor::cli
