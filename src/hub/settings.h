#pragma once

#include <string>

#include "formats/files.h"

namespace candor::hub {

// The settings of the huggingface_hub library, read from the same variables and files.

// Where that library keeps its downloads.
Path library_cache();
bool is_offline();
std::string endpoint();
// Empty if there is none.
std::string token();

}  // namespace candor::hub
