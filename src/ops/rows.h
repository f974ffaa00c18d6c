#pragma once

#include <ATen/ops/embedding.h>

#include "ops/tensor.h"

namespace candor::ops {

// The entries of `table`'s first axis at int64 `indices` of any shape. Unlike index_select's, an embedding's gradient
// is summed in a fixed order on a GPU too.
inline Tensor rows_at(const Tensor& table, const Tensor& indices) {
  Shape shape = indices.sizes().vec();
  shape.insert(shape.end(), table.sizes().begin() + 1, table.sizes().end());
  return at::embedding(table.unsqueeze(-1).flatten(1), indices).view(shape);
}

}  // namespace candor::ops
