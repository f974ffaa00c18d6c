#pragma once

#include <algorithm>

namespace candor::detect {

// Pixels count from 0, and a box holds both its ends.
struct Box {
  double x1 = 0, y1 = 0, x2 = 0, y2 = 0;

  [[nodiscard]] double width() const { return x2 - x1 + 1; }
  [[nodiscard]] double height() const { return y2 - y1 + 1; }
  [[nodiscard]] double area() const { return width() * height(); }
  [[nodiscard]] Box scaled(double factor) const { return {x1 * factor, y1 * factor, x2 * factor, y2 * factor}; }
  [[nodiscard]] Box mirrored(int image_width) const { return {image_width - x2 - 1, y1, image_width - x1 - 1, y2}; }
  [[nodiscard]] Box clipped(double image_width, double image_height) const {
    const auto inside = [](double value, double length) { return std::clamp(value, 0.0, length - 1); };
    return {inside(x1, image_width), inside(y1, image_height), inside(x2, image_width), inside(y2, image_height)};
  }
};

inline double common_area(const Box& a, const Box& b) {
  const Box common{std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
  return common.width() > 0 && common.height() > 0 ? common.area() : 0;
}

// The intersection over the union.
inline double overlap(const Box& a, const Box& b) {
  const double common = common_area(a, b);
  return common > 0 ? common / (a.area() + b.area() - common) : 0;
}

}  // namespace candor::detect
