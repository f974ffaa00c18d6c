#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files.h"

// Reads and writes files of named tensors. Nothing in a file is ever executed.
namespace candor::weights {

enum class Element : std::uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  UInt16,
  UInt32,
  UInt64
};

int64_t bytes_of(Element element);

// The data is contiguous, row-major and little-endian. `bytes` need not be aligned.
struct StoredTensor {
  std::string name;
  Element element = Element::Float32;
  std::vector<int64_t> shape;
  std::string_view bytes;
  std::shared_ptr<const void> owner;  // keeps `bytes` alive
};

// Returns a Float32 tensor that owns `values`.
StoredTensor float_tensor(std::string name, std::vector<int64_t> shape, std::vector<float> values);

// A flattened checkpoint: nested dictionary keys and list indices are joined with '/'.
// So {"epoch": 3, "state_dict": {"fc.bias": t}} has the number "epoch" and the tensor "state_dict/fc.bias".
struct WeightFile {
  std::vector<StoredTensor> tensors;         // in the file's order
  std::map<std::string, std::string> texts;  // for safetensors, the metadata
  std::map<std::string, double> numbers;
};

// Reads torch.save's zip and legacy formats, safetensors and Torch7, told apart by content.
// A Torch7 file must hold one of the nets of torch7_modules.h, and `texts["torch7"]` says which: "unet" or "seq2seq".
// Throws Fault: file-missing, file-unreadable, file-malformed or, for Torch7, weights-mismatch.
WeightFile read_weight_file(const Path& path);

// Both write atomically, give equal bytes for equal input, and throw Fault: write-failed.
// safetensors has no place for `numbers`.
void write_safetensors(const Path& path, const WeightFile& file);
// Writes a file for torch.load(weights_only=True). Names become nested dictionaries, and whole numbers become ints.
void write_torch_file(const Path& path, const WeightFile& file);

}  // namespace candor::weights
