#pragma once

#include "weights/torch_tensor.h"

namespace candor::weights {

// The tensors, texts and numbers that can be reached from `root`. An object counts as the dictionary of its
// attributes, and an nn.Module as its state_dict(). Throws Malformed.
WeightFile flatten(const Value& root, const StorageSource& storages, MemoryBudget& budget);

}  // namespace candor::weights
