#pragma once

#include <cstdint>
#include <span>

#include "weights/bytes.h"
#include "weights/weight_file.h"

namespace candor::weights {

// Gives `tensor`, whose shape must be a possible one, the elements of a view of `storage`. Shares them where they are
// dense already. `first` and `strides` count elements, and no stride is negative. Throws Malformed.
void fill_from_view(StoredTensor& tensor, SharedBytes storage, uint64_t first, std::span<const int64_t> strides,
                    MemoryBudget& budget);

}  // namespace candor::weights
