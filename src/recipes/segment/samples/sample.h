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
  int orientation = 1;  // of its image, for a mask that was drawn on that as it is stored

  [[nodiscard]] media::Place place() const {
    return {file, arrays ? "row " + std::to_string(row) + " of '" + array + "'" : ""};
  }
  [[nodiscard]] media::Raster read() const {
    media::Raster raster = arrays ? arrays->read(array, row) : media::read_raster(file);
    media::turn(raster, orientation);
    return raster;
  }
};

// What the audit learnt of a picture.
struct Facts {
  int height = 0;
  int width = 0;
  std::string digest;
  std::string sketch;      // 16x16 letters: an image's brightness, or a mask's values
  std::string non_finite;  // the first such pixel, as a phrase; then nothing else is known but the size
  bool is_lossy = false;
  int levels = 0;             // different values; an image's are counted up to kManyLevels
  int orientation = 1;        // the tag that was applied
  bool is_corrected = false;  // as Job::has_corrected_samples
  bool has_no_data = false;   // some pixels hold `no_data`
  bool declares_no_data = false;
  float no_data = 0;

  // Of an image.
  int channels = 0;  // 1 for grey, however it is stored
  media::Depth depth = media::Depth::Bytes;
  int channels_with_alpha = 0;  // if its file has alpha
  float least = 0;              // as in media::Levels; the last three only beyond 8 bits
  float most = 0;
  float low = 0;
  float high = 0;
  float typical = 0;

  // Of a mask, by its values.
  std::map<int32_t, int64_t> pixels;
  std::map<int32_t, int32_t> palette;
  int scattered_levels = 0;  // those that form no regions
  double extreme_share = 0;  // of the pixels, nearly black or nearly white
  std::string fraction;      // the first value that is no whole number, as a phrase
  bool is_one_hot = false;   // of several planes; its values are 0 for none, or else the plane's number from 1
  // What the data set as a whole makes of its file's values. `pixels` has them under these new ones.
  std::map<int32_t, int32_t> renamed;
};

constexpr int kManyLevels = 32;
constexpr int kSketchSide = 16;

enum class Side : std::uint8_t { Unassigned, Training, Validation, Test };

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
