#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diag/finding.h"
#include "formats/files.h"
#include "recipes/detect/samples/box.h"

namespace candor::detect {

// An Origin without its file, for the million boxes that a data set may have.
struct Spot {
  int line = 0, column = 0, length = 0;

  static Spot of(const Origin& origin) { return {origin.line, origin.column, origin.length}; }
};

struct Object {
  // Only plain objects are trained on, and missing one of the others costs nothing.
  enum class Kind : std::uint8_t { Plain, Difficult, Crowd };

  Box box;
  Kind kind = Kind::Plain;
  int label = 0;  // from 1, once the classes are settled; 0 is the background
  std::string name;
  Spot box_spot, name_spot;

  [[nodiscard]] bool is_plain() const { return kind == Kind::Plain; }
  // How far a box that was found stands for this object. Any part of a crowd does.
  [[nodiscard]] double match(const Box& found) const {
    if (kind != Kind::Crowd) return overlap(box, found);
    const double common = common_area(box, found);
    return common > 0 ? common / found.area() : 0;
  }
};

struct Size {
  int width = 0, height = 0;

  bool operator==(const Size&) const = default;
};

struct Sample {
  std::string name;
  Path image;
  std::string annotation;              // its file
  std::optional<std::string> coco_id;  // as JSON
  int64_t coco_rank = 0;               // in the order of the ids, which settles equal scores
  int64_t position = 0;                // in its listing, where those that are left out count too
  std::vector<Object> objects;
  std::vector<float> proposals;  // x1, y1, x2, y2 of each that a file gives
  std::optional<Size> stated_size;
  Spot size_spot;

  // Known once the image is inspected.
  Size size;
  std::string digest;
  bool is_corrected = false;  // as Job::has_corrected_samples

  [[nodiscard]] Origin origin() const { return {.file = image.string(), .sample = name}; }
  [[nodiscard]] Origin origin_at(Spot spot) const {
    return {.file = annotation, .line = spot.line, .column = spot.column, .length = spot.length, .sample = name};
  }
  [[nodiscard]] std::vector<Box> proposed_boxes() const {
    std::vector<Box> boxes;
    for (size_t i = 0; i < proposals.size(); i += 4)
      boxes.push_back({proposals[i], proposals[i + 1], proposals[i + 2], proposals[i + 3]});
    return boxes;
  }
};
using Samples = std::vector<Sample>;

struct Category {
  Sourced<std::string> name;
  std::string id;        // as JSON
  bool is_root = false;  // Roboflow's parent of all the others, which has no boxes
};

// The images of one set, or of a union.
struct Listing {
  Origin origin;  // of the first set
  Samples samples;
  int64_t listed = 0;
  std::vector<Category> categories;  // of COCO files
};

// What to do with a part of the data that is at fault.
struct Faults {
  Findings& findings;
  bool skip_bad = false;

  // Faults with the same code and `cause_key` become one finding.
  void leave_out(const std::string& cause_key, Finding finding) const {
    findings.add_grouped(cause_key, skippable(std::move(finding), skip_bad));
  }
};

}  // namespace candor::detect
