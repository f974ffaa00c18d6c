#pragma once

#include <span>
#include <string>

#include "formats/exhibits.h"

namespace candor::report {

// Each sample with its pictures, its boxes and its remarks. A box has the colour of its class's place in `balance`.
std::string cards_of(std::span<const exhibit::Card> cards, const exhibit::Balance& balance);
// The same in even columns. `side` is a further class of the element.
std::string gallery_of(std::span<const exhibit::Card> cards, const exhibit::Balance& balance,
                       std::string_view side = "");

}  // namespace candor::report
