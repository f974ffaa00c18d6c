#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "formats/array.h"
#include "weights/pickle.h"

// Interprets the pickled Python and NumPy classes that checkpoints commonly hold.
namespace candor::weights {

using Entries = std::vector<std::pair<const Value*, const Value*>>;

// Returns the value of a bool, an int, a float or a NumPy scalar.
std::optional<double> number_of(const Value& value);
// Converts a numeric NumPy array with at most two axes.
std::optional<Array> array_of(const Value& value);
// Returns the keys and values of a dict or its subclass, and nothing for any other value.
Entries entries_of(const Value& value);
// Returns the items of a list, a tuple, a set, a deque or a torch.Size, and nothing for any other value.
const std::vector<const Value*>& items_of(const Value& value);

}  // namespace candor::weights
