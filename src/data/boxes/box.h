#pragma once

#include <algorithm>

namespace candor::detect {

// A bounding box in pixels that count from 0. As in Pascal VOC and py-R-FCN, x2 and y2 are inclusive.
struct Box {
  double x1 = 0, y1 = 0, x2 = 0, y2 = 0;

  // Converts from continuous coordinates, in which the width is right - left.
  static Box from_edges(double left, double top, double right, double bottom) {
    return {left, top, right - 1, bottom - 1};
  }

  [[nodiscard]] double width() const { return x2 - x1 + 1; }
  [[nodiscard]] double height() const { return y2 - y1 + 1; }
  [[nodiscard]] double area() const { return width() * height(); }
  [[nodiscard]] Box scaled(double factor) const { return {x1 * factor, y1 * factor, x2 * factor, y2 * factor}; }
  [[nodiscard]] Box flipped(int image_width) const { return {image_width - x2 - 1, y1, image_width - x1 - 1, y2}; }
  [[nodiscard]] Box clipped(double image_width, double image_height) const {
    const auto inside = [](double value, double length) { return std::clamp(value, 0.0, length - 1); };
    return {inside(x1, image_width), inside(y1, image_height), inside(x2, image_width), inside(y2, image_height)};
  }
};

inline double common_area(const Box& a, const Box& b) {
  const Box common{std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
  return common.width() > 0 && common.height() > 0 ? common.area() : 0;
}

inline double iou(const Box& a, const Box& b) {
  const double common = common_area(a, b);
  return common > 0 ? common / (a.area() + b.area() - common) : 0;
}

}  // namespace candor::detect
