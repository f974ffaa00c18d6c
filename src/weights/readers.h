#pragma once

#include <string_view>

#include "weights/bytes.h"
#include "weights/weight_file.h"

// Each weight format has one reader, which takes a mapped file and throws Malformed.
namespace candor::weights {

// Maps a file into memory. Throws Fault: file-missing or file-unreadable; and Malformed for a pipe or a device.
SharedBytes map_file(const Path& path);

// Rethrows a Malformed as a Fault that names the file: file-malformed or limit-exceeded.
[[noreturn]] void throw_malformed(const Path& path, const Malformed& malformed);

// Maps a file and returns the result of `parse` on it. Throws only Fault.
template <class Parse>
auto parse_file(const Path& path, const Parse& parse) {
  try {
    return parse(map_file(path));
  } catch (const Malformed& malformed) {
    throw_malformed(path, malformed);
  }
}

bool is_safetensors(std::string_view bytes);
WeightFile read_safetensors(const SharedBytes& file);

// The zip format of torch.save, since PyTorch 1.6.
bool is_zip(std::string_view bytes);
WeightFile read_torch_zip(const Path& path, std::string_view bytes);

// The legacy format of torch.save, before PyTorch 1.6.
bool is_torch_stream(std::string_view bytes);
WeightFile read_torch_stream(const SharedBytes& file);

// Lua Torch's format. The reader also throws Fault, for an unsupported model or a missing or bad vocab.t7.
bool is_torch7(std::string_view bytes);
WeightFile read_torch7(const Path& path, std::string_view bytes);

// Throws if the file is empty or clearly of another type, such as HTML. `wanted` is a phrase such as "a .caffemodel".
void throw_if_other_kind(std::string_view bytes, std::string_view wanted);
// Throws for a file in none of these formats, and says what it is if that can be detected.
[[noreturn]] void throw_foreign(std::string_view bytes);

}  // namespace candor::weights
