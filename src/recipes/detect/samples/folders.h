#pragma once

#include <optional>

#include "formats/image_names.h"
#include "formats/litter.h"
#include "formats/paths.h"

// Looks up files whose names may be in any case.
namespace candor::detect {

// `relative` under `folder`, if it exists.
std::optional<Path> find_in(const Path& folder, const Path& relative);

}  // namespace candor::detect
