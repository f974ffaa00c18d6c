#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/array.h"
#include "formats/files.h"

// Caffe's binary files. The readers throw Fault: file-missing, file-unreadable or file-malformed.
// The writers throw Fault: write-failed.
namespace candor::weights {

struct CaffeLayer {
  std::string name;
  std::string type;  // empty in the legacy V0 and V1 formats
  std::vector<Array> blobs;
  std::vector<std::string> bottoms, tops;  // written, but not read
};

struct CaffeModel {
  std::string name;
  std::vector<CaffeLayer> layers;
};

// Reads every version of the format, and Facebook's C3D variant. Layers with no blobs are left out.
CaffeModel read_caffemodel(const Path& path);
void write_caffemodel(const Path& path, const CaffeModel& model);
// Checks the first bytes of the file. Returns false if it cannot be read.
bool is_caffemodel(const Path& path);

Array read_binaryproto(const Path& path);

struct SolverState {
  int64_t iteration = 0;
  std::string weights_path;
  std::vector<Array> history;
  int64_t rate_drops = 0;
};

SolverState read_solverstate(const Path& path);
void write_solverstate(const Path& path, const SolverState& state);

// One record of a Caffe LMDB. `bytes` is a view into the record.
struct Datum {
  std::vector<int64_t> shape = {0, 0, 0};  // channels, height, width
  std::string_view bytes;
  std::vector<float> floats;
  int64_t label = 0;
  bool is_encoded = false;  // `bytes` is an image file
};

// Throws Malformed.
Datum parse_datum(std::string_view record);

// Compares two shapes and ignores leading 1s, with which old files pad them.
bool is_same_blob_shape(std::span<const int64_t> a, std::span<const int64_t> b);

}  // namespace candor::weights
