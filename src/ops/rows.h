#pragma once

#include <ATen/ops/embedding.h>

#include "ops/tensor.h"

namespace candor::ops {

// Gathers the rows of `table` at int64 `indices` of any shape. It uses at::embedding, whose gradient is deterministic
// on a GPU, unlike index_select's.
inline Tensor rows_at(const Tensor& table, const Tensor& indices) {
  Shape shape = indices.sizes().vec();
  shape.insert(shape.end(), table.sizes().begin() + 1, table.sizes().end());
  return at::embedding(table.unsqueeze(-1).flatten(1), indices).view(shape);
}

}  // namespace candor::ops
