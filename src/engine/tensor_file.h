#pragma once

#include "config/config.h"
#include "formats/array.h"
#include "nn/parameters.h"
#include "weights/weight_file.h"

// Between tensors and their stored form.
namespace candor {

// A copy on the CPU.
Tensor tensor_from(const weights::StoredTensor& stored);

Tensor tensor_from(const Array& array);
Array array_from(const Tensor& tensor);

// Read-only, and no copy unless the bytes are not aligned.
Tensor tensor_viewing(const weights::StoredTensor& stored);
// Shares the tensor's memory if that is on the CPU and in row-major order.
weights::StoredTensor stored_form(const nn::NamedTensor& tensor);

// Reads the file that an option names, downloading it first if it is on the hub. Throws Fault.
std::pair<weights::WeightFile, Path> read_named_weights(const Config& config, std::string_view option);

}  // namespace candor
