#pragma once

#include "engine/recipe.h"

namespace table {

// Classifies the rows of a CSV file of numbers.
const candor::Recipe& recipe();

}  // namespace table
