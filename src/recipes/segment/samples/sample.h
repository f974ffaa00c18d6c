#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "media/hdf5/arrays.h"
#include "media/raster.h"

namespace candor::segment {

// A file, or a row of an HDF5 data set.
struct Source {
  Path file;
  std::shared_ptr<const media::ArrayFile> arrays;
  std::string array;
  int64_t row = 0;

  [[nodiscard]] media::Place place() const {
    return {file, arrays ? "row " + std::to_string(row) + " of '" + array + "'" : ""};
  }
  [[nodiscard]] media::Raster read() const { return arrays ? arrays->read(array, row) : media::read_raster(file); }
};

// What the audit learnt of a picture.
struct Facts {
  int height = 0;
  int width = 0;
  std::string digest;
  std::string sketch;      // 16x16 letters: an image's brightness, or a mask's values
  std::string non_finite;  // the first such pixel, as a phrase; then nothing else is known but the size
  bool is_lossy = false;
  int levels = 0;  // different values; an image's are counted up to kManyLevels

  // Of an image.
  int channels = 0;  // 1 for grey, however it is stored
  media::Depth depth = media::Depth::Bytes;
  float least = 0;
  float most = 0;

  // Of a mask, by its values.
  std::map<int32_t, int64_t> pixels;
  std::map<int32_t, int32_t> palette;
  int scattered_levels = 0;  // those that form no regions
  double extreme_share = 0;  // of the pixels, nearly black or nearly white
  std::string fraction;      // the first value that is no whole number, as a phrase
};

constexpr int kManyLevels = 32;
constexpr int kSketchSide = 16;

enum class Side : std::uint8_t { Unassigned, Training, Validation };

struct Sample {
  std::string name;
  std::string patient;  // empty if the names tell of none
  Side side = Side::Unassigned;
  Source image_source;
  std::optional<Source> mask_source;
  Facts image;
  Facts mask;

  [[nodiscard]] Origin image_origin() const { return {.file = image_source.file.string(), .sample = name}; }
  [[nodiscard]] Origin mask_origin() const { return {.file = mask_source->file.string(), .sample = name}; }
};

using Samples = std::vector<Sample>;

}  // namespace candor::segment
