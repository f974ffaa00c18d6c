#pragma once

#include <span>
#include <string>

#include "formats/exhibits.h"

namespace candor::report {

// Each sample with its pictures, its boxes and its remarks.
std::string cards_of(std::span<const exhibit::Card> cards);

}  // namespace candor::report
