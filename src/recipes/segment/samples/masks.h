#pragma once

#include <optional>

#include "recipes/segment/samples/sample.h"

// From the values in a mask's file to classes, and back.
namespace candor::segment {

// A whole number for each pixel: a mask's values, or classes.
struct Grid {
  int height = 0;
  int width = 0;
  std::vector<int32_t> cells;
};

// The class of a pixel that counts neither in the loss nor in a score.
constexpr int32_t kIgnored = -1;
// A mask's value is a grey level, an index into a palette, or this plus 0xRRGGBB for a colour that is not grey.
constexpr int32_t kColour = 1 << 30;
// Values beyond this, either way, are taken as this.
constexpr float kLargestValue = 1 << 29;

int32_t value_of_colour(int32_t rgb);

// "255", "#ff0000".
std::string value_name(int32_t value);
std::optional<int32_t> parse_value_name(std::string_view text);

// Its values must be finite. With `threshold` they become 0 below it and 255 from it up.
Grid values_of(media::Raster raster, std::optional<double> threshold);

// What the values of a data set's masks mean.
struct Legend {
  std::vector<int32_t> values;          // by class
  std::map<int32_t, int32_t> synonyms;  // further values, and their classes
  std::optional<int32_t> ignored;
  std::optional<double> threshold;
  std::vector<int32_t> palette;  // by value, if the masks had one

  // kIgnored for the ignored value, and nothing for an unknown one.
  [[nodiscard]] std::optional<int32_t> class_of(int32_t value) const;
  // The classes of the sample's mask. Throws Fault, also if it is no longer what the audit saw.
  [[nodiscard]] Grid read(const Sample& sample) const;
  // The pixels of each of `classes` in a mask whose values are all known.
  [[nodiscard]] std::vector<int64_t> pixels_by_class(const Facts& mask, int64_t classes) const;
  // A mask with the values that the data set's own have.
  [[nodiscard]] media::Raster raster_of(const Grid& classes) const;
};

// Each class is resampled as an image is, and the largest wins.
Grid resized(const Grid& classes, int height, int width, media::Filter filter);

// Keeps, for each pixel, the class whose score is the highest so far; of equals, the first.
class Contest {
 public:
  Contest(int height, int width);
  void enter(int32_t candidate, std::span<const float> scores);

  Grid winners;

 private:
  std::vector<float> best_;
};

}  // namespace candor::segment
