#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/sample.h"
#include "media/hdf5/arrays.h"
#include "media/raw_image.h"

namespace candor::segment {

// A file, or a row of an HDF5 data set.
struct Source {
  Path file;
  std::shared_ptr<const media::ArrayFile> arrays;
  std::string array;
  int64_t row = 0;
  int orientation = 1;  // its image's orientation tag, if the mask was drawn on the unrotated image

  [[nodiscard]] media::Place place() const {
    return {file, arrays ? "row " + std::to_string(row) + " of '" + array + "'" : ""};
  }
  [[nodiscard]] media::RawImage read() const {
    media::RawImage raw = arrays ? arrays->read(array, row) : media::read_raw_image(file);
    media::turn(raw, orientation);
    return raw;
  }
};

// What the audit learnt about an image or a mask.
struct Facts {
  int height = 0;
  int width = 0;
  std::string digest;
  std::string sketch;      // a 16x16 thumbnail, one character a pixel: brightness, or mask values
  std::string non_finite;  // describes the first NaN or Inf; if set, only the size is known
  bool is_lossy = false;
  int levels = 0;             // distinct values; an image's are counted up to kManyLevels
  int orientation = 1;        // the orientation tag that was applied
  bool is_corrected = false;  // see Job::has_corrected_samples
  bool has_no_data = false;   // some pixels hold `no_data`
  bool declares_no_data = false;
  float no_data = 0;

  // These are for an image.
  int channels = 0;  // 1 for grey, however it is stored
  media::Depth depth = media::Depth::Bytes;
  int channels_with_alpha = 0;  // if its file has alpha
  float least = 0;              // these five are as in media::Levels; 8-bit images set only the first two
  float most = 0;
  float low = 0;
  float high = 0;
  float typical = 0;

  // These are for a mask. The maps are keyed by mask value.
  std::map<int32_t, int64_t> pixels;
  std::map<int32_t, int32_t> palette;
  int scattered_levels = 0;  // the number of values that form no solid regions
  double extreme_share = 0;  // the fraction of pixels that are nearly black or nearly white
  std::string fraction;      // describes the first value that is not an integer
  bool is_one_hot = false;   // if so, a value is its plane's number from 1, or 0 for no plane
  // Maps the file's values to those that reconcile_values() chose. `pixels` is keyed by the new values.
  std::map<int32_t, int32_t> renamed;
};

constexpr int kManyLevels = 32;
constexpr int kSketchSide = 16;

// An image with its mask. Its group is its patient, if the file names give one.
struct MaskSample : Sample {
  Source image_source;
  std::optional<Source> mask_source;
  Facts image;
  Facts mask;

  // Returns its patient or, with no patient, its image's digest, so that copies stay together.
  [[nodiscard]] std::string group_or_digest() const { return group.empty() ? "image " + image.digest : group; }
  [[nodiscard]] Origin image_origin() const { return {.file = image_source.file.string(), .sample = name}; }
  [[nodiscard]] Origin mask_origin() const { return {.file = mask_source->file.string(), .sample = name}; }
};

using Samples = std::vector<MaskSample>;

}  // namespace candor::segment
