#include "data/dataset.h"

#include <ATen/ops/stack.h>

namespace candor {

Tensors Dataset::collate(const std::vector<Tensors>& samples) const {
  Tensors batch;
  for (size_t part = 0; part < samples.front().size(); ++part) {
    Tensors parts;
    for (const Tensors& sample : samples) parts.push_back(sample[part]);
    batch.push_back(at::stack(parts));
  }
  return batch;
}

}  // namespace candor
