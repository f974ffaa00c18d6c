#pragma once

#include <string_view>

namespace candor {

// Whether a file or folder of that name is hidden, or left behind by a desktop or an older script.
bool is_litter(std::string_view name);

}  // namespace candor
