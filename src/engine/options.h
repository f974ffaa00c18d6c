#pragma once

#include "config/option.h"

namespace candor {

// The flags of every recipe.
const OptionTable& engine_options();

}  // namespace candor
