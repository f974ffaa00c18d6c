#pragma once

#include "formats/array.h"
#include "nn/parameters.h"
#include "weights/weight_file.h"

// Converts between tensors and their stored form.
namespace candor {

// Returns a copy on the CPU.
Tensor tensor_from(const weights::StoredTensor& stored);

Tensor tensor_from(const Array& array);
Array array_from(const Tensor& tensor);

// Returns a read-only view, or a copy if the bytes are not aligned.
Tensor tensor_viewing(const weights::StoredTensor& stored);
// Shares the tensor's memory if that is on the CPU and in row-major order.
weights::StoredTensor stored_form(const nn::NamedTensor& tensor);

}  // namespace candor
