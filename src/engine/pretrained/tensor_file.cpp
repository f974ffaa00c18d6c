#include "engine/pretrained/tensor_file.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace candor {
namespace {

// In the order of weights::Element.
constexpr std::array kTypes = {at::kBool,
                               at::kByte,
                               at::kChar,
                               at::kShort,
                               at::kInt,
                               at::kLong,
                               at::kHalf,
                               at::kBFloat16,
                               at::kFloat,
                               at::kDouble,
                               at::ScalarType::UInt16,
                               at::ScalarType::UInt32,
                               at::ScalarType::UInt64};

}  // namespace

Tensor tensor_from(const weights::StoredTensor& stored) {
  Tensor tensor = at::empty(stored.shape, kTypes.at(static_cast<size_t>(stored.element)));
  TORCH_CHECK(tensor.nbytes() == stored.bytes.size(), stored.name, " has the wrong number of bytes");
  if (!stored.bytes.empty()) std::memcpy(tensor.data_ptr(), stored.bytes.data(), stored.bytes.size());
  return tensor;
}

Tensor tensor_from(const Array& array) {
  Tensor tensor = at::empty(array.shape, at::kFloat);
  std::ranges::copy(array.values, tensor.data_ptr<float>());
  return tensor;
}

Array array_from(const Tensor& tensor) {
  const Tensor dense = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
  const auto* values = dense.const_data_ptr<float>();
  return {dense.sizes().vec(), {values, values + dense.numel()}};
}

Tensor tensor_viewing(const weights::StoredTensor& stored) {
  if (reinterpret_cast<uintptr_t>(stored.bytes.data()) % weights::bytes_of(stored.element) != 0)
    return tensor_from(stored);
  return at::from_blob(
      const_cast<char*>(stored.bytes.data()), stored.shape, [owner = stored.owner](void*) {},
      at::dtype(kTypes.at(static_cast<size_t>(stored.element))));
}

weights::StoredTensor stored_form(const nn::NamedTensor& tensor) {
  const auto dense = std::make_shared<Tensor>(tensor.value.detach().cpu().contiguous());
  return {.name = tensor.name,
          .element = static_cast<weights::Element>(std::ranges::find(kTypes, dense->scalar_type()) - kTypes.begin()),
          .shape = dense->sizes().vec(),
          .bytes = {static_cast<const char*>(dense->const_data_ptr()), dense->nbytes()},
          .owner = dense};
}

}  // namespace candor
