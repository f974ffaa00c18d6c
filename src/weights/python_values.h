#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "formats/array.h"
#include "weights/pickle.h"

// The meaning of the classes from Python and NumPy that checkpoints commonly hold.
namespace candor::weights {

using Entries = std::vector<std::pair<const Value*, const Value*>>;

// Of a bool, an int, a float or a NumPy scalar.
std::optional<double> number_of(const Value& value);
// Of a NumPy array of numbers with at most two axes.
std::optional<Array> array_of(const Value& value);
// The keys and values of a dict or of any subclass. Empty for anything else.
Entries entries_of(const Value& value);
// The items of a list, a tuple, a set, a deque or a torch.Size. Empty for anything else.
const std::vector<const Value*>& items_of(const Value& value);

}  // namespace candor::weights
