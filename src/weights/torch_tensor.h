#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "weights/bytes.h"
#include "weights/pickle.h"
#include "weights/weight_file.h"

// How torch.save describes a tensor: a view, with an offset and strides, of a storage that lies outside the pickle.
// All of these throw Malformed.
namespace candor::weights {

struct StorageId {
  std::string_view key;
  Element element = Element::Float32;
  int64_t first = 0;  // in elements: before PyTorch 0.4, a storage could be a view of another
};

using StorageSource = std::function<SharedBytes(std::string_view key)>;

bool is_storage(const Value& value);
StorageId storage_id(const Value& storage);

// Parameters and other subclasses count.
bool is_tensor(const Value& value);
// Shares the storage's bytes where they are dense already.
StoredTensor read_tensor(const std::string& name, const Value& value, const StorageSource& storages,
                         MemoryBudget& budget);

}  // namespace candor::weights
