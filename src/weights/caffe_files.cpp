#include "weights/caffe_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "diag/phrases.h"
#include "weights/readers.h"
#include "weights/wire.h"

namespace candor::weights {
namespace {

// The numbers of the fields, from caffe.proto.
enum NetField : std::uint8_t { kNetName = 1, kOldLayer = 2, kLayer = 100 };
enum LayerField : std::uint8_t { kLayerName = 1, kLayerType = 2, kBottom = 3, kTop = 4, kLayerBlob = 7 };
enum OldLayerField : std::uint8_t { kOldestLayer = 1, kOldName = 4, kOldBlob = 6, kOldestBlob = 50 };
enum BlobField : std::uint16_t {
  kNum = 1,
  kChannels = 2,
  kHeight = 3,
  kWidth = 4,
  kData = 5,
  kDiff = 6,
  kShape = 7,
  kDoubles = 8,
  kLength = 7777
};
enum StateField : std::uint8_t { kIteration = 1, kLearnedNet = 2, kHistory = 3, kCurrentStep = 4 };
enum DatumField : std::uint8_t { kDatumWidth = 3, kDatumBytes = 4, kLabel = 5, kDatumFloats = 6, kEncoded = 7 };

template <class Number>
void append_reals(std::string_view bytes, std::vector<float>& values) {
  if (bytes.size() % sizeof(Number) != 0) throw_damaged("a blob ends inside a number");
  const size_t start = values.size();
  values.resize(start + (bytes.size() / sizeof(Number)));
  for (size_t i = start; i < values.size(); ++i) {
    Number number{};
    std::memcpy(&number, bytes.data() + ((i - start) * sizeof number), sizeof number);
    values[i] = static_cast<float>(number);
  }
}

Array parse_blob(std::string_view message) {
  Array blob;
  std::map<uint64_t, int64_t> sizes;
  const std::vector<WireField> fields = wire_fields(message);
  for (const WireField& field : fields) {
    if (field.is_integer) sizes[field.number] = static_cast<int64_t>(field.integer);
  }
  // Facebook's C3D inserted `length` as field 3, which shifts the numbers of the later fields by one.
  const bool is_c3d = sizes.contains(kData);
  for (const WireField& field : fields) {
    if (field.number == (is_c3d ? kDiff : kData)) append_reals<float>(field.bytes, blob.values);
    if (field.number == kDoubles) append_reals<double>(field.bytes, blob.values);
    if (field.number != kShape || is_c3d) continue;
    for (const WireField& axis : wire_fields(field.bytes)) append_integers(axis, blob.shape);
  }
  if (blob.shape.empty() && sizes.contains(kNum)) {
    blob.shape = {sizes[kNum], sizes[kChannels], sizes[kHeight], sizes[kWidth]};
    if (is_c3d) blob.shape.push_back(sizes[kData]);
    if (sizes[kLength] > 0) blob.shape.insert(blob.shape.begin() + 2, sizes[kLength]);
  }
  const int64_t count = std::ssize(blob.values);
  if (!has_at_most(blob.shape, count) || count_of(blob.shape) != count)
    throw_damaged(fmt::format("a blob of shape {:.80} holds {}", shape_text(blob.shape), counted(count, "value")));
  return blob;
}

std::string blob_bytes(const Array& blob) {
  std::string lengths;
  for (const int64_t length : blob.shape) put_varint(lengths, length);
  std::string shape;
  if (!lengths.empty()) put_bytes(shape, 1, lengths);
  std::string message;
  put_bytes(message, kData, {reinterpret_cast<const char*>(blob.values.data()), blob.values.size() * sizeof(float)});
  put_bytes(message, kShape, shape);
  return message;
}

CaffeLayer parse_layer(std::string_view message, uint64_t name_field, uint64_t blob_field) {
  CaffeLayer layer;
  for (const WireField& field : wire_fields(message)) {
    if (blob_field == kOldBlob && field.number == kOldestLayer)
      return parse_layer(field.bytes, kLayerName, kOldestBlob);
    if (field.number == name_field) layer.name = field.bytes;
    if (field.number == kLayerType && blob_field == kLayerBlob) layer.type = field.bytes;
    if (field.number == blob_field) layer.blobs.push_back(parse_blob(field.bytes));
  }
  return layer;
}

template <class Parse>
auto parse_message_file(const Path& path, std::string_view kind, const Parse& parse) {
  return parse_file(path, [&](const SharedBytes& file) {
    throw_if_other_kind(file.bytes, kind);
    return parse(file.bytes);
  });
}

}  // namespace

bool is_caffemodel(const Path& path) {
  try {
    const SharedBytes file = map_file(path);
    if (is_safetensors(file.bytes)) return false;
    // The first byte must be the protobuf tag of a name, a legacy layer, an input, a state or a layer.
    return !file.bytes.empty() &&
           std::string_view("\x0A\x12\x1A\x32\xA2").find(file.bytes[0]) != std::string_view::npos;
  } catch (const std::exception&) {
    return false;
  }
}

CaffeModel read_caffemodel(const Path& path) {
  return parse_message_file(path, "a .caffemodel", [](std::string_view bytes) {
    CaffeModel model;
    for (const WireField& field : wire_fields(bytes)) {
      if (field.number == kNetName && field.is_integer)
        throw Malformed("holds no net", "it looks like a .solverstate or a mean", "name the .caffemodel");
      if (field.number == kNetName) model.name = field.bytes;
      if (field.number == kLayer) model.layers.push_back(parse_layer(field.bytes, kLayerName, kLayerBlob));
      if (field.number == kOldLayer) model.layers.push_back(parse_layer(field.bytes, kOldName, kOldBlob));
      if (!model.layers.empty() && model.layers.back().blobs.empty()) model.layers.pop_back();
    }
    return model;
  });
}

void write_caffemodel(const Path& path, const CaffeModel& model) {
  AtomicFile file(path);
  std::string record;
  put_bytes(record, kNetName, model.name);
  for (const CaffeLayer& layer : model.layers) {
    std::string message;
    put_bytes(message, kLayerName, layer.name);
    put_bytes(message, kLayerType, layer.type);
    for (const std::string& bottom : layer.bottoms) put_bytes(message, kBottom, bottom);
    for (const std::string& top : layer.tops) put_bytes(message, kTop, top);
    for (const Array& blob : layer.blobs) put_bytes(message, kLayerBlob, blob_bytes(blob));
    put_bytes(record, kLayer, message);
    file.write(std::exchange(record, {}));
  }
  file.write(record);
  file.commit();
}

Array read_binaryproto(const Path& path) { return parse_message_file(path, "a .binaryproto", parse_blob); }

SolverState read_solverstate(const Path& path) {
  return parse_message_file(path, "a .solverstate", [](std::string_view bytes) {
    SolverState state;
    for (const WireField& field : wire_fields(bytes)) {
      if (field.number == kIteration && !field.is_integer)
        throw Malformed("holds no solver's state", "it looks like a .caffemodel",
                        "name the .solverstate, or pass this as --weights");
      if (field.number == kIteration) state.iteration = static_cast<int32_t>(field.integer);
      if (field.number == kLearnedNet) state.weights_path = field.bytes;
      if (field.number == kHistory) state.history.push_back(parse_blob(field.bytes));
      if (field.number == kCurrentStep) state.rate_drops = static_cast<int32_t>(field.integer);
    }
    if (state.iteration < 0) throw_damaged("its iteration is negative");
    return state;
  });
}

void write_solverstate(const Path& path, const SolverState& state) {
  std::string message;
  put_integer(message, kIteration, state.iteration);
  put_bytes(message, kLearnedNet, state.weights_path);
  for (const Array& blob : state.history) put_bytes(message, kHistory, blob_bytes(blob));
  put_integer(message, kCurrentStep, state.rate_drops);
  write_file(path, message);
}

Datum parse_datum(std::string_view record) {
  Datum datum;
  for (const WireField& field : wire_fields(record)) {
    if (field.number <= kDatumWidth) datum.shape.at(field.number - 1) = static_cast<int32_t>(field.integer);
    if (field.number == kDatumBytes) datum.bytes = field.bytes;
    if (field.number == kLabel) datum.label = static_cast<int32_t>(field.integer);
    if (field.number == kDatumFloats) append_reals<float>(field.bytes, datum.floats);
    if (field.number == kEncoded) datum.is_encoded = field.integer != 0;
  }
  const int64_t count = datum.bytes.empty() ? std::ssize(datum.floats) : std::ssize(datum.bytes);
  if (!datum.is_encoded && (count == 0 || !has_at_most(datum.shape, count) || count_of(datum.shape) != count))
    throw_damaged(
        fmt::format("it states a shape of {}, and holds {}", shape_text(datum.shape), counted(count, "value")));
  return datum;
}

bool is_same_blob_shape(std::span<const int64_t> a, std::span<const int64_t> b) {
  const auto bare = [](std::span<const int64_t> shape) {
    return std::span(std::ranges::find_if(shape, [](int64_t length) { return length != 1; }), shape.end());
  };
  return std::ranges::equal(bare(a), bare(b));
}

}  // namespace candor::weights
