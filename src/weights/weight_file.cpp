#include "weights/weight_file.h"

#include "weights/mapped_file.h"
#include "weights/readers.h"

namespace candor::weights {

WeightFile read_weight_file(const Path& path) {
  try {
    const SharedBytes file = map_file(path);
    // First, because a Torch7 table of 123 entries has a '{' where safetensors does.
    if (is_torch7(file.bytes)) return read_torch7(path, file.bytes);
    if (is_safetensors(file.bytes)) return read_safetensors(file);
    if (is_zip(file.bytes)) return read_torch_zip(path, file.bytes);
    if (is_torch_stream(file.bytes)) return read_torch_stream(file);
    throw_foreign(file.bytes);
  } catch (const Malformed& malformed) {
    throw_malformed(path, malformed);
  }
}

}  // namespace candor::weights
