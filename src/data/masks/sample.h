#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/boxes/outline.h"
#include "data/sample.h"
#include "media/hdf5/arrays.h"
#include "media/raw_image.h"
#include "media/sketch.h"
#include "media/volume.h"

namespace candor::segment {

// The objects of an annotation file that are filled to make a mask, in order.
struct Outlines {
  struct Region {
    int32_t value = 0;
    std::shared_ptr<const detect::Outline> outline;
  };

  std::vector<Region> regions;
  std::string digest;
  int line = 0;  // of the first
};

// A file, a row of an HDF5 data set, or an image's outlines.
struct Source {
  Path file;
  std::shared_ptr<const media::ArrayFile> arrays;
  std::string array;
  int64_t row = 0;      // of a volume, it is the slice that is shown, or -1 for the middle one
  int orientation = 1;  // its image's orientation tag, if the mask was drawn on the unrotated image
  std::shared_ptr<const Outlines> outlines;
  int height = 0;  // of the mask that the outlines make; 0 until it is known
  int width = 0;
  bool is_volume = false;
  std::vector<Path> further_files;  // of a volume's other modalities

  [[nodiscard]] media::Place place() const {
    return {file, arrays ? "row " + std::to_string(row) + " of '" + array + "'" : ""};
  }
  // Of a volume, it reads one slice of the first channel. Throws Fault.
  [[nodiscard]] media::RawImage read() const;
  [[nodiscard]] std::vector<Path> files() const;
  // Outlines whose file states no size are filled at their image's.
  void take_size(int image_height, int image_width) {
    if (width == 0) std::tie(height, width) = std::pair(image_height, image_width);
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
  double thickness = 0;      // in pixels, of the regions of the value that has the thinnest; 0 if there is one value
  std::string fraction;      // describes the first value that is not an integer
  bool is_one_hot = false;   // if so, a value is its plane's number from 1, or 0 for no plane
  // Maps the file's values to those that reconcile_values() chose. `pixels` is keyed by the new values.
  std::map<int32_t, int32_t> renamed;
};

constexpr int kManyLevels = 32;
using media::kSketchSide;

// The intensities of one channel of a volume.
struct ChannelFacts {
  double mean = 0;
  double deviation = 0;
  bool is_masked = false;  // a quarter or more is exactly 0, as outside a stripped skull, and is not in those figures
  float least = 0;
  std::vector<float> foreground;  // at the spots
};

// What the audit learnt about a volume. Its Facts count all the voxels, but have the height and width of a slice.
struct VolumeFacts {
  media::Geometry geometry;
  std::vector<ChannelFacts> channels;
  bool fits_16_bits = true;
  std::string sketch;  // of the first channel's middle slice

  // These are of its mask.
  media::Geometry mask_geometry;
  std::map<int32_t, std::vector<int64_t>> spots;  // for each value but 0, some random voxels that hold it
  int fullest_slice = -1;
};

// An image with its mask. Its group is its patient, if the file names give one.
struct MaskSample : Sample {
  Source image_source;
  std::optional<Source> mask_source;
  Facts image;
  Facts mask;
  std::shared_ptr<const VolumeFacts> volume;  // null for a flat image

  // Returns its patient or, with no patient, its image's digest, so that copies stay together.
  [[nodiscard]] std::string group_or_digest() const { return group.empty() ? "image " + image.digest : group; }
  [[nodiscard]] Origin image_origin() const { return {.file = image_source.file.string(), .sample = name}; }
  [[nodiscard]] Origin mask_origin() const {
    return {.file = mask_source->file.string(),
            .line = mask_source->outlines ? mask_source->outlines->line : 0,
            .sample = name};
  }
};

// Returns the slice of a volume that the report shows.
inline int shown_slice(const MaskSample& sample) {
  return sample.volume->fullest_slice < 0 ? sample.volume->geometry.sides[0] / 2 : sample.volume->fullest_slice;
}

using Samples = std::vector<MaskSample>;

}  // namespace candor::segment
