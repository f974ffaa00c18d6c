#include <utility>

#include "formats/digest.h"
#include "fuzz/targets.h"
#include "weights/caffe_files.h"
#include "weights/elements.h"
#include "weights/python_values.h"
#include "weights/readers.h"
#include "weights/torch_tensor.h"

namespace candor::fuzz {
namespace {

void require_whole(const Array& array) {
  require(has_at_most(array.shape, INT64_MAX) && count_of(array.shape) == std::ssize(array.values),
          "an array has the values of its shape");
}

void require_whole(const weights::WeightFile& file) {
  for (const weights::StoredTensor& tensor : file.tensors) {
    const std::string copy(tensor.bytes);  // so that ASan sees every byte
    require(std::cmp_equal(copy.size(), weights::dense_bytes(tensor.element, tensor.shape)),
            "a tensor has the bytes of its shape");
    Digest().add(copy);
  }
}

}  // namespace

void protobuf(std::string_view bytes) {
  if (bytes.empty()) return;
  const char message = bytes.front();
  bytes.remove_prefix(1);
  if (message == 'm') {
    for (const auto& layer : weights::read_caffemodel(written("message", bytes)).layers) {
      for (const Array& blob : layer.blobs) require_whole(blob);
    }
  } else if (message == 's') {
    for (const Array& blob : weights::read_solverstate(written("message", bytes)).history) require_whole(blob);
  } else if (message == 'b') {
    require_whole(weights::read_binaryproto(written("message", bytes)));
  } else if (const weights::Datum datum = weights::parse_datum(bytes); !datum.is_encoded) {
    const size_t values = datum.bytes.empty() ? datum.floats.size() : datum.bytes.size();
    require(std::cmp_equal(count_of(datum.shape), values), "a datum has the values of its shape");
  }
}

void pickle(std::string_view bytes) {
  if (weights::is_torch_stream(bytes)) {
    require_whole(weights::read_torch_stream({bytes}));
    return;
  }
  weights::ByteReader reader(bytes);
  const weights::Pickle pickled = weights::unpickle(reader);
  for (const weights::Value& value : pickled.values) {
    if (const auto array = weights::array_of(value)) require_whole(*array);
  }
  // As the data.pkl of an archive, in which every storage is the same.
  const std::string storage(256, 'x');
  weights::MemoryBudget budget(0);
  budget.spend(uint64_t{127} << 20);  // leaves 1 MB, or most of the time would go to using it up
  require_whole(
      weights::flatten(pickled.root(), [&](std::string_view) { return weights::SharedBytes{storage}; }, budget));
}

void safetensors(std::string_view bytes) {
  // The header ends at a form feed, so that it can change its length.
  const size_t end = std::min(bytes.find('\f'), bytes.size());
  std::string file;
  if (bytes.starts_with('{')) {
    weights::append_number<uint64_t>(file, end);
    file.append(bytes.substr(0, end)).append(bytes.substr(std::min(end + 1, bytes.size())));
    bytes = file;
  }
  if (!weights::is_safetensors(bytes)) weights::throw_foreign(bytes);
  require_whole(weights::read_safetensors({bytes}));
}

void archives(std::string_view bytes) { require_whole(weights::read_weight_file(written("archive", bytes))); }

}  // namespace candor::fuzz
