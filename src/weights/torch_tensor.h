#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "weights/bytes.h"
#include "weights/pickle.h"
#include "weights/weight_file.h"

// torch.save describes a tensor as a view, with an offset and strides, of a storage that lies outside the pickle.
// These functions read that description, and throw Malformed.
namespace candor::weights {

struct StorageId {
  std::string_view key;
  Element element = Element::Float32;
  int64_t first = 0;  // an offset in elements: before PyTorch 0.4, a storage could be a view of another
};

using StorageSource = std::function<SharedBytes(std::string_view key)>;

bool is_storage(const Value& value);
StorageId storage_id(const Value& storage);

// Also true for a Parameter or another Tensor subclass.
bool is_tensor(const Value& value);
// A contiguous tensor shares the storage's bytes, and any other is copied.
StoredTensor read_tensor(const std::string& name, const Value& value, const StorageSource& storages,
                         MemoryBudget& budget);

// Collects the tensors, strings and numbers that can be reached from `root`.
// An object is treated as the dictionary of its attributes, and an nn.Module as its state_dict().
WeightFile flatten(const Value& root, const StorageSource& storages, MemoryBudget& budget);

}  // namespace candor::weights
