#pragma once

#include <cstddef>

#include "report/record.h"

namespace candor::report {

// At most `most` (4 or more) of the points: the two ends, and the lowest and highest of each stretch between,
// so that a spike stays visible.
Series thinned(const Series& series, size_t most);

// At most `most` points, each the mean of the `reach` points on either side of it, as far as there are any.
Series smoothed(const Series& series, size_t reach, size_t most);

}  // namespace candor::report
