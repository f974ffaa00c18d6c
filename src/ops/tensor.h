#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace candor {

using Tensor = at::Tensor;
using Tensors = std::vector<Tensor>;
using Shape = std::vector<int64_t>;

// Feature maps are indexed as [N, C, ...] but stored channels-last, which the fast kernels need. Tensors with other
// than four or five axes are simply contiguous.
inline at::MemoryFormat layout_for_rank(size_t rank) {
  if (rank == 4) return at::MemoryFormat::ChannelsLast;
  return rank == 5 ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::Contiguous;
}

inline Tensor channels_last(const Tensor& tensor) { return tensor.contiguous(layout_for_rank(tensor.dim())); }

}  // namespace candor
