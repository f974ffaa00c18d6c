#pragma once

#include "formats/array.h"
#include "media/frames.h"
#include "ops/rng.h"
#include "recipes/caffe/definition/fields.h"

namespace candor::caffe {

// A layer's transform_param, on pictures [C, H, W] and clips [C, L, H, W].
struct Transform {
  double scale = 1;
  bool mirrors = false;
  int64_t crop = 0;
  bool is_training = false;
  std::vector<double> mean_values;
  std::optional<Array> mean;  // [C, H, W] or [C, L, H, W], at the uncropped size
  Origin origin;

  // Throws Fault: shape-mismatch, with no place.
  [[nodiscard]] Shape shape_after(const Shape& raw) const;
  [[nodiscard]] Array apply(const Array& raw, Rng rng) const;
  // Describes all that shape_after() depends on, for a cache key.
  [[nodiscard]] std::string description() const;
};

// Reads every field but mean_file, which is left to the caller.
Transform transform_from(const Fields& fields, bool is_training);
// Throws Fault.
Array read_mean(const Path& path);

// Resizes `picture` to the last two lengths of `clip`, and puts it there in BGR order, as its frame `frame`.
void put_frame(const media::ImageView& picture, int64_t frame, Array& clip);

}  // namespace candor::caffe
